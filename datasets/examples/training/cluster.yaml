# Five GPU nodes in three racks, and three jobs that must each stay within one. The last finds no rack with room.
apiVersion: v1
kind: Node
metadata: {name: gpu-1, labels: {kubernetes.io/hostname: gpu-1, example.com/rack: r1}}
status: {allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "8"}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2, labels: {kubernetes.io/hostname: gpu-2, example.com/rack: r1}}
status: {allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "8"}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-3, labels: {kubernetes.io/hostname: gpu-3, example.com/rack: r2}}
status: {allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "8"}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-4, labels: {kubernetes.io/hostname: gpu-4, example.com/rack: r2}}
status: {allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "8"}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-5, labels: {kubernetes.io/hostname: gpu-5, example.com/rack: r3}}
status: {allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "8"}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: small, labels: {kueue.x-k8s.io/queue-name: research}}
spec:
  suspend: true
  parallelism: 2
  template:
    metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}}
    spec:
      restartPolicy: Never
      containers:
      - {name: train, image: train:1, resources: {limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "4"}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: medium, labels: {kueue.x-k8s.io/queue-name: research}}
spec:
  suspend: true
  parallelism: 2
  template:
    metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}}
    spec:
      restartPolicy: Never
      containers:
      - {name: train, image: train:1, resources: {limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: large, labels: {kueue.x-k8s.io/queue-name: research}}
spec:
  suspend: true
  parallelism: 3
  template:
    metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}}
    spec:
      restartPolicy: Never
      containers:
      - {name: train, image: train:1, resources: {limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}}}
