# Each tier leaves when its first matching toleration runs out, unless the taint has gone by then.
apiVersion: v1
kind: Node
metadata:
  name: only
  labels: {kubernetes.io/hostname: only}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: none}
spec:
  replicas: 1
  serviceName: x
  selector: {matchLabels: {app: none}}
  template:
    metadata: {labels: {app: none}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: example.com/none:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: three}
spec:
  replicas: 1
  serviceName: x
  selector: {matchLabels: {app: three}}
  template:
    metadata: {labels: {app: three}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations:
        - {key: reclaim, operator: Exists, effect: NoExecute, tolerationSeconds: 3}
      containers:
        - name: main
          image: example.com/three:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: six}
spec:
  replicas: 1
  serviceName: x
  selector: {matchLabels: {app: six}}
  template:
    metadata: {labels: {app: six}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations:
        - {key: reclaim, operator: Exists, effect: NoExecute, tolerationSeconds: 6}
      containers:
        - name: main
          image: example.com/six:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: first-match}
spec:
  replicas: 1
  serviceName: x
  selector: {matchLabels: {app: first-match}}
  template:
    metadata: {labels: {app: first-match}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations:
        - {key: reclaim, operator: Exists, effect: NoExecute, tolerationSeconds: 2}
        - {key: reclaim, operator: Exists}
      containers:
        - name: main
          image: example.com/first-match:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: for-ever}
spec:
  replicas: 1
  serviceName: x
  selector: {matchLabels: {app: for-ever}}
  template:
    metadata: {labels: {app: for-ever}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations: [{key: reclaim, operator: Exists}]
      containers:
        - name: main
          image: example.com/for-ever:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: spared}
spec:
  replicas: 1
  serviceName: x
  selector: {matchLabels: {app: spared}}
  template:
    metadata: {labels: {app: spared}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations:
        - {key: reclaim, operator: Exists, effect: NoExecute, tolerationSeconds: 12}
      containers:
        - name: main
          image: example.com/spared:1
          resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: zero}
spec:
  replicas: 1
  serviceName: x
  selector: {matchLabels: {app: zero}}
  template:
    metadata: {labels: {app: zero}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations:
        - {key: reclaim, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
      containers:
        - name: main
          image: example.com/zero:1
          resources: {requests: {cpu: 10m}}
