# What differs from 1.34: a sidecar's ports, a negative namespaceSelector, the taint that a message names, a node that is
# too small, a Gt toleration, an attributes class, and an attach limit in allocatable.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110, attachable-volumes-csi-disks.example.com: 1}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {kubernetes.io/hostname: b}}
spec: {taints: [{key: spot, effect: NoSchedule}, {key: tier, value: "7", effect: NoSchedule}]}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: c, labels: {kubernetes.io/hostname: c}}
spec: {taints: [{key: tier, value: "7", effect: NoSchedule}, {key: spot, effect: NoSchedule}]}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disks}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: one}
spec:
  storageClassName: disks
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disks.example.com, volumeHandle: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: two}
spec:
  storageClassName: disks
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disks.example.com, volumeHandle: two}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: gold}
spec: {storageClassName: disks, volumeAttributesClassName: gold, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: plain}
spec: {storageClassName: disks, volumeName: two, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: sidecar-holds}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
  initContainers: [{name: proxy, image: proxy, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: wants-its-port}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}, ports: [{containerPort: 80, hostPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: sidecar-wants}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
  initContainers: [{name: proxy, image: proxy, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: db, namespace: shop, labels: {app: db}}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: avoids-other-teams}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app: db}}
        namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [shop]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: too-large}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 5}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: greater}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
  tolerations: [{key: tier, operator: Gt, value: "5"}]
---
apiVersion: v1
kind: Pod
metadata: {name: first-disk}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: gold}}]
---
apiVersion: v1
kind: Pod
metadata: {name: second-disk}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: plain}}]
