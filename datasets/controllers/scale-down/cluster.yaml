# Pending pods go first, and then those that share a node.
apiVersion: v1
kind: Node
metadata:
  name: large
  labels: {kubernetes.io/hostname: large}
status:
  allocatable: {cpu: "9", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: small
  labels: {kubernetes.io/hostname: small}
status:
  allocatable: {cpu: "3", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: main
          image: example.com/web:1
          resources: {requests: {cpu: 3}}
