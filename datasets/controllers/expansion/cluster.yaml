# What each controller creates, and then what fewer replicas remove.
apiVersion: v1
kind: Node
metadata:
  name: plain
  labels: {kubernetes.io/hostname: plain}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: ssd
  labels: {kubernetes.io/hostname: ssd, disk: ssd}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: tainted
  labels: {kubernetes.io/hostname: tainted, disk: ssd}
spec:
  taints: [{key: dedicated, value: gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: pressed
  labels: {kubernetes.io/hostname: pressed}
spec:
  taints: [{key: node.kubernetes.io/disk-pressure, effect: NoSchedule}]
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: everywhere}
spec:
  selector: {matchLabels: {app: everywhere}}
  template:
    metadata: {labels: {app: everywhere}}
    spec:
      containers:
        - name: main
          image: example.com/everywhere:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: on-ssd}
spec:
  selector: {matchLabels: {app: on-ssd}}
  template:
    metadata: {labels: {app: on-ssd}}
    spec:
      nodeSelector: {disk: ssd}
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: example.com/on-ssd:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: too-large}
spec:
  selector: {matchLabels: {app: too-large}}
  template:
    metadata: {labels: {app: too-large}}
    spec:
      containers:
        - name: main
          image: example.com/too-large:1
          resources: {requests: {cpu: 9}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ordered}
spec:
  replicas: 4
  serviceName: x
  selector: {matchLabels: {app: ordered}}
  template:
    metadata: {labels: {app: ordered}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: ordered}}}
      containers:
        - name: main
          image: example.com/ordered:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: parallel}
spec:
  replicas: 4
  serviceName: x
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: parallel}}
  template:
    metadata: {labels: {app: parallel}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: parallel}}}
      containers:
        - name: main
          image: example.com/parallel:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: offset}
spec:
  replicas: 4
  serviceName: x
  ordinals: {start: 5}
  selector: {matchLabels: {app: offset}}
  template:
    metadata: {labels: {app: offset}}
    spec:
      containers:
        - name: main
          image: example.com/offset:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: few-left}
spec:
  parallelism: 5
  completions: 3
  template:
    metadata: {labels: {app: few-left}}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/few-left:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  parallelism: 2
  completions: 9
  completionMode: Indexed
  template:
    metadata: {labels: {app: indexed}}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/indexed:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: suspended}
spec:
  parallelism: 2
  suspend: true
  template:
    metadata: {labels: {app: suspended}}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/suspended:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: open-ended}
spec:
  parallelism: 4
  template:
    metadata: {labels: {app: open-ended}}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/open-ended:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: unstated}
spec:
  selector: {matchLabels: {app: unstated}}
  template:
    metadata: {labels: {app: unstated}}
    spec:
      containers:
        - name: main
          image: example.com/unstated:1
          resources: {requests: {cpu: 10m}}
