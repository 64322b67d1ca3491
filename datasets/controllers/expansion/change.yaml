apiVersion: apps/v1
kind: StatefulSet
metadata: {name: offset}
spec:
  replicas: 2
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
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: everywhere}
spec:
  selector: {matchLabels: {app: everywhere}}
  template:
    metadata: {labels: {app: everywhere}}
    spec:
      nodeSelector: {disk: ssd}
      containers:
        - name: main
          image: example.com/everywhere:1
          resources: {requests: {cpu: 10m}}
