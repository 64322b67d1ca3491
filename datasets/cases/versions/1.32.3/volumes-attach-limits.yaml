# Attach limits count distinct volumes per driver: claims, future volumes, in-tree disks and leftover attachments.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status: {allocatable: {cpu: 32, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {kubernetes.io/hostname: b}}
status: {allocatable: {cpu: 16, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: c, labels: {kubernetes.io/hostname: c}}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: free, labels: {kubernetes.io/hostname: free}}
spec: {taints: [{key: spare, effect: NoSchedule}]}
status: {allocatable: {cpu: 4, memory: 32Gi, pods: 110}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a}
spec:
  drivers:
  - {name: disk.example.com, nodeID: a, allocatable: {count: 2}}
  - {name: ebs.csi.aws.com, nodeID: a, allocatable: {count: 1}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: b}
spec:
  drivers:
  - {name: disk.example.com, nodeID: b, allocatable: {count: 2}}
  - {name: ebs.csi.aws.com, nodeID: b, allocatable: {count: 1}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: c}
spec:
  drivers:
  - {name: disk.example.com, nodeID: c, allocatable: {count: 1}}
  - {name: ebs.csi.aws.com, nodeID: c, allocatable: {count: 0}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: free}
spec: {drivers: [{name: disk.example.com, nodeID: free}]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: new}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 100
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-held}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-held}
  claimRef: {namespace: default, name: held}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: held}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-held
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-stale}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-stale}
  claimRef: {namespace: default, name: stale}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: stale}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-stale
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-one}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-one}
  claimRef: {namespace: default, name: one}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: one}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-one
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-two}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-two}
  claimRef: {namespace: default, name: two}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: two}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-two
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-three}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-three}
  claimRef: {namespace: default, name: three}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: three}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-three
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-four}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-four}
  claimRef: {namespace: default, name: four}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: four}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-four
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-five}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-five}
  claimRef: {namespace: default, name: five}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: five}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-five
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-urgent}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-urgent}
  claimRef: {namespace: default, name: urgent}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: urgent}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-urgent
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-other}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: files.example.com, volumeHandle: pv-other}
  claimRef: {namespace: default, name: other}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: other}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-other
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-legacy}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  awsElasticBlockStore: {volumeID: vol-0a}
  claimRef: {namespace: default, name: legacy}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: legacy}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-legacy
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: future}
spec: {accessModes: [ReadWriteOnce], storageClassName: new, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: late}
spec: {accessModes: [ReadWriteOnce], storageClassName: new, resources: {requests: {storage: 1Gi}}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: stale}
spec: {attacher: disk.example.com, nodeName: b, source: {persistentVolumeName: pv-stale}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: held}
spec: {attacher: disk.example.com, nodeName: a, source: {persistentVolumeName: pv-held}}
---
apiVersion: v1
kind: Pod
metadata: {name: holder}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: held}}]
  nodeName: a
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pair}
spec:
  volumes:
  - {name: v0, persistentVolumeClaim: {claimName: one}}
  - {name: v1, persistentVolumeClaim: {claimName: two}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: first}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: one}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: future}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: future}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: third}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: three}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: fourth}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: four}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: sharer}
spec:
  volumes:
  - {name: v0, persistentVolumeClaim: {claimName: held}}
  - {name: v1, persistentVolumeClaim: {claimName: one}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: stale}
spec:
  nodeSelector: {kubernetes.io/hostname: b}
  volumes: [{name: v0, persistentVolumeClaim: {claimName: stale}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: late}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: late}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: other-driver}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: other}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: inline-csi}
spec:
  volumes: [{name: v0, csi: {driver: disk.example.com}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: in-tree}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: legacy}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: same-in-tree}
spec:
  nodeSelector: {kubernetes.io/hostname: a}
  volumes: [{name: v0, awsElasticBlockStore: {volumeID: 'aws://z/vol-0a'}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: inline-1}
spec:
  volumes: [{name: v0, awsElasticBlockStore: {volumeID: vol-01}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: inline-2}
spec:
  volumes: [{name: v0, awsElasticBlockStore: {volumeID: vol-02}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: unlimited}
spec:
  tolerations: [{key: spare, operator: Exists}]
  volumes:
  - {name: v0, persistentVolumeClaim: {claimName: five}}
  - {name: v1, persistentVolumeClaim: {claimName: four}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
