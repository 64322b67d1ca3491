# Three autoscaled workloads in a NodePool, and in load.csv a day of their traffic. It goes with ../catalog.csv.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [general-4x16, general-8x32, compute-8x16]}
  limits: {cpu: 200}
  disruption: {consolidateAfter: 10m}
---
apiVersion: v1
kind: Node
metadata:
  name: general-a1
  labels:
    kubernetes.io/hostname: general-a1
    topology.kubernetes.io/zone: zone-a
    node.kubernetes.io/instance-type: general-4x16
    karpenter.sh/nodepool: general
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
    karpenter.sh/nodepool: general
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
    karpenter.sh/nodepool: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: web:1, resources: {requests: {cpu: 500m, memory: 1Gi}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 3
  maxReplicas: 80
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - {name: api, image: api:1, resources: {requests: {cpu: "1", memory: 2Gi}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 2
  maxReplicas: 40
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api, namespace: shop}
spec:
  selector: {matchLabels: {app: api}}
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reports, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: reports}}
  template:
    metadata: {labels: {app: reports}}
    spec:
      containers:
        - {name: reports, image: reports:1, resources: {requests: {cpu: "1", memory: 3Gi}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: reports, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: reports}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: reports, namespace: shop}
spec:
  selector: {matchLabels: {app: reports}}
  maxUnavailable: 1
