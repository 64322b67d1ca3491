# LimitRange bounds on a whole pod, ratios, and the defaults that a LimitRange implies.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status: {allocatable: {cpu: 32, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Namespace
metadata: {name: pods}
---
apiVersion: v1
kind: Namespace
metadata: {name: ratio}
---
apiVersion: v1
kind: Namespace
metadata: {name: implied}
---
apiVersion: v1
kind: Namespace
metadata: {name: floor}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: heavy}
handler: heavy
overhead: {podFixed: {cpu: 1}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: pods}
spec: {limits: [{type: Pod, min: {cpu: 500m}, max: {cpu: 2}}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: ratio, namespace: ratio}
spec:
  limits: [{type: Pod, maxLimitRequestRatio: {memory: '2'}}, {type: Container, maxLimitRequestRatio: {cpu: 1500m}}]
---
apiVersion: v1
kind: LimitRange
metadata: {name: max-only, namespace: implied}
spec: {limits: [{type: Container, max: {cpu: 20}}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: min-only, namespace: floor}
spec: {limits: [{type: Container, min: {memory: 1Gi}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: empty, namespace: pods}
spec: {containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: no-limit, namespace: pods}
spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: too-small, namespace: pods}
spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: sums-to-min, namespace: pods}
spec:
  containers:
  - {name: a, image: app, resources: {limits: {cpu: 250m}}}
  - {name: b, image: app, resources: {limits: {cpu: 250m}}}
---
apiVersion: v1
kind: Pod
metadata: {name: sums-past-max, namespace: pods}
spec:
  containers:
  - {name: a, image: app, resources: {limits: {cpu: 1500m}}}
  - {name: b, image: app, resources: {limits: {cpu: 600m}}}
---
apiVersion: v1
kind: Pod
metadata: {name: one-unlimited, namespace: pods}
spec: {containers: [{name: a, image: app, resources: {limits: {cpu: 2}}}, {name: b, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: request-past-max, namespace: pods}
spec:
  containers:
  - {name: a, image: app, resources: {limits: {cpu: 1}}}
  - {name: b, image: app, resources: {requests: {cpu: 2}}}
---
apiVersion: v1
kind: Pod
metadata: {name: limit-below-min, namespace: pods}
spec:
  containers:
  - {name: a, image: app, resources: {limits: {cpu: 100m}}}
  - {name: b, image: app, resources: {requests: {cpu: 1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: big-init, namespace: pods}
spec:
  initContainers: [{name: init, image: app, resources: {limits: {cpu: 3}}}]
  containers: [{name: main, image: app, resources: {limits: {cpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: init-is-not-added, namespace: pods}
spec:
  initContainers: [{name: init, image: app, resources: {limits: {cpu: 2}}}]
  containers: [{name: main, image: app, resources: {limits: {cpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: sidecar-is-added, namespace: pods}
spec:
  initContainers: [{name: proxy, image: app, restartPolicy: Always, resources: {limits: {cpu: 100m}}}]
  containers: [{name: main, image: app, resources: {limits: {cpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: overhead-is-not, namespace: pods}
spec: {runtimeClassName: heavy, containers: [{name: main, image: app, resources: {limits: {cpu: 2}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: own-limit, namespace: pods}
spec: {resources: {limits: {cpu: 1}}, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: own-limit-past-max, namespace: pods}
spec: {resources: {limits: {cpu: 4}}, containers: [{name: main, image: app, resources: {limits: {cpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: within, namespace: ratio}
spec:
  containers:
  - {name: main, image: app, resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1500m, memory: 2Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: container, namespace: ratio}
spec:
  containers:
  - {name: main, image: app, resources: {requests: {cpu: 300m, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pod, namespace: ratio}
spec:
  containers: [{name: main, image: app, resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 3Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: zero, namespace: ratio}
spec:
  containers: [{name: main, image: app, resources: {requests: {cpu: 0, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: unlimited, namespace: ratio}
spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 1, memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: takes-max, namespace: implied}
spec: {containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: takes-max-too, namespace: implied}
spec: {containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: takes-min, namespace: floor}
spec: {containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: below-min, namespace: floor}
spec: {containers: [{name: main, image: app, resources: {limits: {memory: 512Mi}}}]}
