apiVersion: apps/v1
kind: Deployment
metadata: {name: stalls}
spec:
  replicas: 3
  selector: {matchLabels: {app: stalls}}
  template:
    metadata: {labels: {app: stalls}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: stalls}}}
      containers:
        - name: main
          image: example.com/stalls:2
          resources: {requests: {cpu: 500m, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dips}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxUnavailable: 1}}
  selector: {matchLabels: {app: dips}}
  template:
    metadata: {labels: {app: dips}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: dips}}}
      containers:
        - name: main
          image: example.com/dips:2
          resources: {requests: {cpu: 500m, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreates}
spec:
  replicas: 3
  strategy: {type: Recreate}
  selector: {matchLabels: {app: recreates}}
  template:
    metadata: {labels: {app: recreates}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: recreates}}}
      containers:
        - name: main
          image: example.com/recreates:2
          resources: {requests: {cpu: 500m, memory: 1Gi}}
