# A spot node is reclaimed with two minutes' notice. The API leaves at once, the workers after 30 s and the batch
# after 90 s. The one node that remains cannot hold them all, so priorities decide.
apiVersion: v1
kind: Node
metadata:
  name: on-demand
  labels: {kubernetes.io/hostname: on-demand}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot
  labels: {kubernetes.io/hostname: spot, capacity: spot}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: critical}
value: 1000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: standard}
value: 100
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 2
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      priorityClassName: critical
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: capacity, operator: In, values: [spot]}]}}
      containers:
        - name: main
          image: example.com/api:1
          resources: {requests: {cpu: 1, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 2
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      priorityClassName: standard
      tolerations:
        - {key: reclaim, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: capacity, operator: In, values: [spot]}]}}
      containers:
        - name: main
          image: example.com/worker:1
          resources: {requests: {cpu: 1, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: batch}
spec:
  replicas: 2
  selector: {matchLabels: {app: batch}}
  template:
    metadata: {labels: {app: batch}}
    spec:
      tolerations:
        - {key: reclaim, operator: Exists, effect: NoExecute, tolerationSeconds: 90}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: capacity, operator: In, values: [spot]}]}}
      containers:
        - name: main
          image: example.com/batch:1
          resources: {requests: {cpu: 1, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reports}
spec:
  replicas: 2
  selector: {matchLabels: {app: reports}}
  template:
    metadata: {labels: {app: reports}}
    spec:
      nodeSelector: {kubernetes.io/hostname: on-demand}
      containers:
        - name: main
          image: example.com/reports:1
          resources: {requests: {cpu: 1, memory: 1Gi}}
