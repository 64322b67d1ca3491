# Two general nodes in each of three zones, and one dedicated GPU node.
apiVersion: v1
kind: Node
metadata:
  name: general-a1
  labels:
    kubernetes.io/hostname: general-a1
    topology.kubernetes.io/zone: zone-a
    node.kubernetes.io/instance-type: general-4x16
    pool: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-a2
  labels:
    kubernetes.io/hostname: general-a2
    topology.kubernetes.io/zone: zone-a
    node.kubernetes.io/instance-type: general-4x16
    pool: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-b1
  labels:
    kubernetes.io/hostname: general-b1
    topology.kubernetes.io/zone: zone-b
    node.kubernetes.io/instance-type: general-4x16
    pool: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-b2
  labels:
    kubernetes.io/hostname: general-b2
    topology.kubernetes.io/zone: zone-b
    node.kubernetes.io/instance-type: general-4x16
    pool: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-c1
  labels:
    kubernetes.io/hostname: general-c1
    topology.kubernetes.io/zone: zone-c
    node.kubernetes.io/instance-type: general-4x16
    pool: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-c2
  labels:
    kubernetes.io/hostname: general-c2
    topology.kubernetes.io/zone: zone-c
    node.kubernetes.io/instance-type: general-4x16
    pool: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-a1
  labels:
    kubernetes.io/hostname: gpu-a1
    topology.kubernetes.io/zone: zone-a
    node.kubernetes.io/instance-type: gpu-8x32
    pool: gpu
spec:
  taints:
    - {key: dedicated, value: gpu, effect: NoSchedule}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "2"}
