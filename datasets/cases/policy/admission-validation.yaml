# One fault in each pod, in the words of the API server.
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Pod
metadata: {name: negative, labels: {app: x}}
spec: {containers: [{name: main, image: app, resources: {requests: {cpu: -1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-resource, labels: {app: x}}
spec: {containers: [{name: main, image: app, resources: {requests: {gpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: device-below-limit, labels: {app: x}}
spec:
  containers: [{name: main, image: app, resources: {requests: {example.com/gpu: 1}, limits: {example.com/gpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: odd-pages, labels: {app: x}}
spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 1, hugepages-2Mi: 3Mi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: only-pages, labels: {app: x}}
spec: {containers: [{name: main, image: app, resources: {limits: {hugepages-2Mi: 2Mi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: init-above-limit, labels: {app: x}}
spec:
  initContainers: [{name: init, image: app, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-below-containers, labels: {app: x}}
spec: {resources: {requests: {cpu: 1}}, containers: [{name: main, image: app, resources: {requests: {cpu: 2}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: container-above-pod, labels: {app: x}}
spec:
  resources: {limits: {cpu: 1}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 500m}, limits: {cpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-device, labels: {app: x}}
spec:
  resources: {limits: {example.com/gpu: 1}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: keyless-equal, labels: {app: x}}
spec: {tolerations: [{value: x}], containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-operator, labels: {app: x}}
spec:
  tolerations: [{key: k, operator: In}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-effect, labels: {app: x}}
spec:
  tolerations: [{key: k, effect: Never}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-terms, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: in-nothing, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: In}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: exists-with-values, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: Exists, values: [v]}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: two-bounds, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: Gt, values: ['1', '2']}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: bad-value, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: In, values: [a b]}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: bad-key, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a b, operator: Exists}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: bad-prefix, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: A_b/c, operator: Exists}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: other-field, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: spec.x, operator: In, values: [a]}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: two-names, labels: {app: x}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}]}}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: bad-selector, labels: {app: x}}
spec: {nodeSelector: {k: -v}, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: no-topology, labels: {app: x}}
spec:
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: x}}, topologyKey: ''}]}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: keys-without-selector, labels: {app: x}}
spec:
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, matchLabelKeys: [app]}]}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: key-twice, labels: {app: x}}
spec:
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: x}}, matchLabelKeys: [app]}]}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: key-in-both-lists, labels: {app: x}}
spec:
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [x], mismatchLabelKeys: [x]}]}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mismatch-and-selector, labels: {app: x}}
spec:
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: x}}, mismatchLabelKeys: [app]}]}}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: same-spread, labels: {app: x}}
spec:
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}
  - {maxSkew: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-domains, labels: {app: x}}
spec:
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, minDomains: 0}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: spread-key-twice, labels: {app: x}}
spec:
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: x}}, matchLabelKeys: [app]}
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-action, labels: {app: x}}
spec:
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: Maybe}]
  containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: same-port, labels: {app: x}}
spec:
  containers:
  - {name: a, image: app, ports: [{containerPort: 80, hostPort: 80}]}
  - {name: b, image: app, ports: [{containerPort: 80, hostPort: 80}]}
---
apiVersion: v1
kind: Pod
metadata: {name: other-protocol, labels: {app: x}}
spec:
  containers:
  - {name: a, image: app, ports: [{containerPort: 80, hostPort: 53}, {containerPort: 80, hostPort: 53, protocol: UDP}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host-network, labels: {app: x}}
spec: {hostNetwork: true, containers: [{name: main, image: app, ports: [{containerPort: 80, hostPort: 81}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: huge-port, labels: {app: x}}
spec: {containers: [{name: main, image: app, ports: [{containerPort: 80, hostPort: 70000}]}]}
