apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 8
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: main
          image: example.com/web:2
          resources: {requests: {cpu: 9}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  serviceName: x
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - name: main
          image: example.com/db:2
          resources: {requests: {cpu: 9}}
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
          image: example.com/agent:2
          resources: {requests: {cpu: 9}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: surging}
spec:
  updateStrategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}
  selector: {matchLabels: {app: surging}}
  template:
    metadata: {labels: {app: surging}}
    spec:
      containers:
        - name: main
          image: example.com/surging:2
          resources: {requests: {cpu: 9}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: canary}
spec:
  replicas: 3
  serviceName: x
  updateStrategy: {rollingUpdate: {partition: 2}}
  selector: {matchLabels: {app: canary}}
  template:
    metadata: {labels: {app: canary}}
    spec:
      containers:
        - name: main
          image: example.com/canary:2
          resources: {requests: {cpu: 10m}}
