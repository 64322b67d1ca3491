# A budget lets one pod go at a time, and stops the drain when a replacement has nowhere to go.
apiVersion: v1
kind: Node
metadata:
  name: old
  labels: {kubernetes.io/hostname: old}
status:
  allocatable: {cpu: "16", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: new
  labels: {kubernetes.io/hostname: new}
status:
  allocatable: {cpu: "16", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers:
        - name: main
          image: example.com/agent:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: moves}
spec:
  replicas: 3
  selector: {matchLabels: {app: moves}}
  template:
    metadata: {labels: {app: moves}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [old]}]}}
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: example.com/moves:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: moves}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: moves}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stuck}
spec:
  replicas: 3
  selector: {matchLabels: {app: stuck}}
  template:
    metadata: {labels: {app: stuck}}
    spec:
      nodeSelector: {kubernetes.io/hostname: old}
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: example.com/stuck:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: stuck}
spec:
  minAvailable: 50%
  selector: {matchLabels: {app: stuck}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guarded}
spec:
  replicas: 2
  selector: {matchLabels: {app: guarded}}
  template:
    metadata: {labels: {app: guarded}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [old]}]}}
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: example.com/guarded:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: guarded}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: guarded}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: free}
spec:
  replicas: 2
  selector: {matchLabels: {app: free}}
  template:
    metadata: {labels: {app: free}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [old]}]}}
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: example.com/free:1
          resources: {requests: {cpu: 10m}}
