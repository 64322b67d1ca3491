# Inline disks clash on one node. A ReadWriteOncePod claim clashes on all of them, until its user is preempted.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status: {allocatable: {cpu: 32, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {kubernetes.io/hostname: b}}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 100
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-solo}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOncePod]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-solo}
  claimRef: {namespace: default, name: solo}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: solo}
spec:
  accessModes: [ReadWriteOncePod]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-solo
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-wanted}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOncePod]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-wanted}
  claimRef: {namespace: default, name: wanted}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: wanted}
spec:
  accessModes: [ReadWriteOncePod]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-wanted
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-fresh}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOncePod]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-fresh}
  claimRef: {namespace: default, name: fresh}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fresh}
spec:
  accessModes: [ReadWriteOncePod]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-fresh
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-once}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  csi: {driver: disk.example.com, volumeHandle: pv-once}
  claimRef: {namespace: default, name: once}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: once}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ''
  resources: {requests: {storage: 1Gi}}
  volumeName: pv-once
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: solo-holder}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: solo}}]
  nodeName: b
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: wanted-holder}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: wanted}}]
  nodeName: b
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: disk-holder}
spec:
  volumes: [{name: v0, gcePersistentDisk: {pdName: prize, readOnly: false}}]
  nodeName: a
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: takes-claim}
spec:
  priorityClassName: high
  volumes: [{name: v0, persistentVolumeClaim: {claimName: wanted}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: takes-disk}
spec:
  priorityClassName: high
  nodeSelector: {kubernetes.io/hostname: a}
  volumes: [{name: v0, gcePersistentDisk: {pdName: prize, readOnly: false}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gce-0}
spec:
  volumes: [{name: v0, gcePersistentDisk: {pdName: x, readOnly: true}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gce-1}
spec:
  volumes: [{name: v0, gcePersistentDisk: {pdName: x, readOnly: true}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gce-2}
spec:
  volumes: [{name: v0, gcePersistentDisk: {pdName: x, readOnly: false}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gce-3}
spec:
  volumes: [{name: v0, gcePersistentDisk: {pdName: x, readOnly: false}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gce-4}
spec:
  volumes: [{name: v0, gcePersistentDisk: {pdName: x, readOnly: true}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: aws-0}
spec:
  volumes: [{name: v0, awsElasticBlockStore: {volumeID: vol-0x, readOnly: true}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: aws-1}
spec:
  volumes: [{name: v0, awsElasticBlockStore: {volumeID: vol-0x, readOnly: true}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: aws-2}
spec:
  volumes: [{name: v0, awsElasticBlockStore: {volumeID: vol-0x, readOnly: true}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: iscsi-0}
spec:
  volumes:
  - {name: v0, iscsi: {targetPortal: 'portal.example:3260', iqn: 'iqn.2001-04.com.example:disk', lun: 0, readOnly: false}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: iscsi-1}
spec:
  volumes:
  - {name: v0, iscsi: {targetPortal: 'portal.example:3260', iqn: 'iqn.2001-04.com.example:disk', lun: 1, readOnly: true}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: iscsi-2}
spec:
  volumes:
  - {name: v0, iscsi: {targetPortal: 'portal.example:3260', iqn: 'iqn.2001-04.com.example:disk', lun: 2, readOnly: true}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: iscsi-3}
spec:
  volumes:
  - {name: v0, iscsi: {targetPortal: 'portal.example:3260', iqn: 'iqn.2001-04.com.example:disk', lun: 3, readOnly: false}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: rbd-0}
spec:
  volumes: [{name: v0, rbd: {monitors: [m1, m2], image: db, readOnly: false}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: rbd-other-monitor}
spec:
  volumes: [{name: v0, rbd: {monitors: [m3], image: db, readOnly: false}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: rbd-other-pool}
spec:
  volumes: [{name: v0, rbd: {monitors: [m1], image: db, readOnly: false, pool: cold}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: rbd-shared-monitor}
spec:
  volumes: [{name: v0, rbd: {monitors: [m2, m4], image: db, readOnly: false, pool: rbd}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: solo}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: solo}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: fresh-0}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: fresh}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: fresh-1}
spec:
  volumes: [{name: v0, persistentVolumeClaim: {claimName: fresh}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: once-0}
spec:
  nodeSelector: {kubernetes.io/hostname: a}
  volumes: [{name: v0, persistentVolumeClaim: {claimName: once}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: once-1}
spec:
  nodeSelector: {kubernetes.io/hostname: b}
  volumes: [{name: v0, persistentVolumeClaim: {claimName: once}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
