# Provisioning needs an allowed topology and, if the driver reports it, capacity for each claim by itself.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a, topology.kubernetes.io/zone: a}}
status: {allocatable: {cpu: 32, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {kubernetes.io/hostname: b, topology.kubernetes.io/zone: b}}
status: {allocatable: {cpu: 16, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: c, labels: {kubernetes.io/hostname: c, topology.kubernetes.io/zone: c}}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: d, labels: {kubernetes.io/hostname: d}}
status: {allocatable: {cpu: 4, memory: 32Gi, pods: 110}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec: {storageCapacity: true}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: quiet.example.com}
spec: {storageCapacity: false}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: tracked}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: unreported}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: quiet}
provisioner: quiet.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: east}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [b]}]}, {matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [c, x]}]}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: manual}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: a}
storageClassName: tracked
nodeTopology: {matchLabels: {topology.kubernetes.io/zone: a}}
capacity: 500Gi
maximumVolumeSize: 10Gi
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: b}
storageClassName: tracked
nodeTopology: {matchLabels: {topology.kubernetes.io/zone: b}}
capacity: 50Gi
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: c}
storageClassName: tracked
nodeTopology: {matchLabels: {topology.kubernetes.io/zone: c}}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: nowhere}
storageClassName: tracked
capacity: 1Ti
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: east}
storageClassName: east
nodeTopology: {matchLabels: {}}
capacity: 20Gi
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: quiet}
storageClassName: quiet
nodeTopology: {matchLabels: {topology.kubernetes.io/zone: c}}
capacity: 1Gi
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: spare}
spec:
  capacity: {storage: 80Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: tracked
  csi: {driver: disk.example.com, volumeHandle: spare}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [d]}]}]}}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-in-a}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-in-a}
  claimRef: {namespace: default, name: in-a}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: in-a}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-in-a
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: small}
spec: {accessModes: [ReadWriteOnce], storageClassName: tracked, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: left}
spec: {accessModes: [ReadWriteOnce], storageClassName: tracked, resources: {requests: {storage: 50Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: right}
spec: {accessModes: [ReadWriteOnce], storageClassName: tracked, resources: {requests: {storage: 50Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: big}
spec: {accessModes: [ReadWriteOnce], storageClassName: tracked, resources: {requests: {storage: 60Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bigger}
spec: {accessModes: [ReadWriteOnce], storageClassName: tracked, resources: {requests: {storage: 60Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unreported}
spec: {accessModes: [ReadWriteOnce], storageClassName: unreported, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: quiet}
spec: {accessModes: [ReadWriteOnce], storageClassName: quiet, resources: {requests: {storage: 1Ti}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: east}
spec: {accessModes: [ReadWriteOnce], storageClassName: east, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: east-big}
spec: {accessModes: [ReadWriteOnce], storageClassName: east, resources: {requests: {storage: 30Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: east-2}
spec: {accessModes: [ReadWriteOnce], storageClassName: east, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: manual}
spec: {accessModes: [ReadWriteOnce], storageClassName: manual, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pinned, annotations: {volume.kubernetes.io/selected-node: c}}
spec: {accessModes: [ReadWriteOnce], storageClassName: quiet, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: small}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: small}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: twice}
spec:
  volumes:
  - {name: v0, persistentVolumeClaim: {claimName: left}}
  - {name: v1, persistentVolumeClaim: {claimName: right}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: takes-spare}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: big}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: too-big}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: bigger}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: unreported}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: unreported}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: quiet}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: quiet}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: east}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: east}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: east-big}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: east-big}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: two-reasons}
spec:
  volumes:
  - {name: v0, persistentVolumeClaim: {claimName: in-a}}
  - {name: v1, persistentVolumeClaim: {claimName: east-2}}
  - {name: v2, persistentVolumeClaim: {claimName: bigger}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: manual}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: manual}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: shares-east}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: east}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
