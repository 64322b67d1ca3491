# Which existing volume a claim takes, the zone labels of bound ones, and claims that stop a pod outright.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a, topology.kubernetes.io/zone: a}}
status: {allocatable: {cpu: 32, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {kubernetes.io/hostname: b, failure-domain.beta.kubernetes.io/zone: b}}
status: {allocatable: {cpu: 16, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: c
  labels: {kubernetes.io/hostname: c, topology.kubernetes.io/zone: b, topology.kubernetes.io/region: r}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: d, labels: {kubernetes.io/hostname: d}}
status: {allocatable: {cpu: 4, memory: 32Gi, pods: 110}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: a-plain}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: local
  local: {path: /mnt/a-plain}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: b-block}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: local
  local: {path: /mnt/b-block}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [b]}]}]}}
  volumeMode: Block
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: c-fast, labels: {tier: fast}}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: local
  local: {path: /mnt/c-fast}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [c]}]}]}}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: d-shared}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce, ReadWriteMany]
  storageClassName: local
  local: {path: /mnt/d-shared}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [d]}]}]}}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: a-released}
spec:
  capacity: {storage: 99Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: local
  local: {path: /mnt/a-released}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}
  claimRef: {namespace: default, name: gone, uid: '1'}
status: {phase: Released}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: block}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: local
  resources: {requests: {storage: 1Gi}}
  volumeMode: Block
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fast}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: local
  resources: {requests: {storage: 1Gi}}
  selector: {matchLabels: {tier: fast}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec: {accessModes: [ReadWriteMany], storageClassName: local, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: large}
spec: {accessModes: [ReadWriteOnce], storageClassName: local, resources: {requests: {storage: 50Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: plain}
spec: {accessModes: [ReadWriteOnce], storageClassName: local, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: last}
spec: {accessModes: [ReadWriteOnce], storageClassName: local, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-beta, labels: {failure-domain.beta.kubernetes.io/zone: b}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-beta}
  claimRef: {namespace: default, name: beta}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: beta}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-beta
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-current, labels: {topology.kubernetes.io/zone: b}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-current}
  claimRef: {namespace: default, name: current}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: current}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-current
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-region, labels: {topology.kubernetes.io/zone: a__b, topology.kubernetes.io/region: r}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-region}
  claimRef: {namespace: default, name: region}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: region}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-region
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-by-field}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-by-field}
  claimRef: {namespace: default, name: by-field}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [d]}]}]}}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: by-field}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-by-field
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: lost}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: vanished
status: {phase: Lost}
---
apiVersion: v1
kind: Pod
metadata: {name: block}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: block}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: fast}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: fast}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: shared}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: shared}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: large}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: large}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: plain}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: last}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: last}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: beta}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: beta}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: current}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: current}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: region}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: region}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: by-field}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: by-field}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: lost}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: lost}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: missing}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: missing}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: lost-and-missing}
spec:
  volumes:
  - {name: v0, persistentVolumeClaim: {claimName: lost}}
  - {name: v1, persistentVolumeClaim: {claimName: missing}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
