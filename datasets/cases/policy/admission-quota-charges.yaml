# What a pod costs a quota: overhead, sidecars, pod-level sizes, devices, huge pages and finished pods.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status:
  allocatable: {cpu: 64, memory: 32Gi, pods: 110, example.com/gpu: 8, hugepages-2Mi: 1Gi, ephemeral-storage: 100Gi}
---
apiVersion: v1
kind: Namespace
metadata: {name: sizes}
---
apiVersion: v1
kind: Namespace
metadata: {name: devices}
---
apiVersion: v1
kind: Namespace
metadata: {name: counts}
---
apiVersion: v1
kind: Namespace
metadata: {name: reach}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: heavy}
handler: heavy
overhead: {podFixed: {cpu: 250m}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: sizes, namespace: sizes}
spec: {hard: {cpu: 3, limits.cpu: 4}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: devices, namespace: devices}
spec:
  hard: {requests.example.com/gpu: 2, hugepages-2Mi: 8Mi, requests.ephemeral-storage: 1Gi, limits.ephemeral-storage: 2G}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: counts, namespace: counts}
spec: {hard: {count/pods: 2, pods: 2}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: reach, namespace: reach}
spec:
  hard: {pods: 0}
  scopeSelector: {matchExpressions: [{scopeName: CrossNamespacePodAffinity, operator: Exists}]}
---
apiVersion: v1
kind: Pod
metadata: {name: done, namespace: counts}
spec: {nodeName: a, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
status: {phase: Succeeded}
---
apiVersion: v1
kind: Pod
metadata: {name: overhead, namespace: sizes}
spec: {runtimeClassName: heavy, containers: [{name: main, image: app, resources: {limits: {cpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: sidecar, namespace: sizes}
spec:
  initContainers: [{name: proxy, image: app, restartPolicy: Always, resources: {limits: {cpu: 1}}}]
  containers: [{name: main, image: app, resources: {limits: {cpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: silent-init, namespace: sizes}
spec:
  initContainers: [{name: init, image: app}]
  containers: [{name: main, image: app, resources: {limits: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-level, namespace: sizes}
spec: {resources: {requests: {cpu: 500m}, limits: {cpu: 2}}, containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: zero, namespace: sizes}
spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 0}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: both, namespace: sizes}
spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 2}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: gpu, namespace: devices}
spec: {containers: [{name: main, image: app, resources: {limits: {example.com/gpu: 2}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: more-gpu, namespace: devices}
spec: {containers: [{name: main, image: app, resources: {limits: {example.com/gpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: pages, namespace: devices}
spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 1, hugepages-2Mi: 10Mi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: scratch, namespace: devices}
spec:
  containers:
  - {name: main, image: app, resources: {requests: {ephemeral-storage: 512Mi}, limits: {ephemeral-storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: more-scratch, namespace: devices}
spec: {containers: [{name: main, image: app, resources: {limits: {ephemeral-storage: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: nothing, namespace: devices}
spec: {containers: [{name: main, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: second, namespace: counts}
spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: third, namespace: counts}
spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: near, namespace: reach}
spec:
  affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {}}}]}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: far, namespace: reach}
spec:
  affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {}, namespaceSelector: {}}}]}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
