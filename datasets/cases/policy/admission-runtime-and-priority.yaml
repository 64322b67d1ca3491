# A RuntimeClass adds overhead, a node selector and tolerations. A PriorityClass decides priority alone.
apiVersion: v1
kind: Node
metadata: {name: plain, labels: {kubernetes.io/hostname: plain, disk: ssd}}
status: {allocatable: {cpu: 32, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: sandbox-1, labels: {kubernetes.io/hostname: sandbox-1, runtime: sandbox}}
spec: {taints: [{key: sandbox, effect: NoSchedule}]}
status: {allocatable: {cpu: 4, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: sandbox-2, labels: {kubernetes.io/hostname: sandbox-2, runtime: sandbox, disk: ssd}}
spec: {taints: [{key: sandbox, effect: NoSchedule}]}
status: {allocatable: {cpu: 2, memory: 32Gi, pods: 110}}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: sandbox
overhead: {podFixed: {cpu: 500m, memory: 128Mi}}
scheduling: {nodeSelector: {runtime: sandbox}, tolerations: [{key: sandbox, effect: NoSchedule, operator: Exists}]}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: light}
handler: light
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: usual}
value: 10
globalDefault: true
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: polite}
value: 50
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: low}
value: 1
---
apiVersion: v1
kind: Pod
metadata: {name: low}
spec:
  priorityClassName: low
  runtimeClassName: sandbox
  containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: drawn}
spec: {runtimeClassName: sandbox, containers: [{name: main, image: app, resources: {requests: {cpu: 3}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: merged}
spec:
  runtimeClassName: sandbox
  nodeSelector: {disk: ssd}
  containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: agrees}
spec:
  runtimeClassName: sandbox
  nodeSelector: {runtime: sandbox}
  overhead: {cpu: '0.5', memory: 128Mi}
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: conflicts}
spec:
  runtimeClassName: sandbox
  nodeSelector: {runtime: runc}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: other-overhead}
spec:
  runtimeClassName: sandbox
  overhead: {cpu: 1}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: stray-overhead}
spec: {overhead: {cpu: 1}, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: class-without-overhead}
spec:
  runtimeClassName: light
  overhead: {cpu: 1}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: light}
spec: {runtimeClassName: light, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: own-priority}
spec: {priority: 7, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: same-priority}
spec: {priority: 10, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: own-policy}
spec: {preemptionPolicy: Never, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: polite}
spec: {priorityClassName: polite, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: critical}
spec:
  priorityClassName: system-node-critical
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
