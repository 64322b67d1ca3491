# Pods on one small node grow past their requests. A LimitRange gives `scraper` its sizes, and the quota refuses
# its third replica.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
evictionHard: {memory.available: 500Mi}
systemReserved: {memory: 512Mi}
---
apiVersion: v1
kind: Node
metadata:
  name: small
  labels: {kubernetes.io/hostname: small}
status:
  capacity: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: important}
value: 1000
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits:
    - {type: Container, defaultRequest: {cpu: 100m, memory: 512Mi}, default: {memory: 2Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: memory}
spec:
  hard: {requests.memory: 6Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  replicas: 1
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - name: main
          image: example.com/db:1
          resources: {requests: {cpu: 1, memory: 3Gi}, limits: {cpu: 1, memory: 3Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 1
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      priorityClassName: important
      containers:
        - name: main
          image: example.com/api:1
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 4Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 1
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers:
        - name: main
          image: example.com/cache:1
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scraper}
spec:
  replicas: 3
  selector: {matchLabels: {app: scraper}}
  template:
    metadata: {labels: {app: scraper}}
    spec:
      containers:
        - name: main
          image: example.com/scraper:1
