# Kinds that take a Deployment's place, each after its controller's source, and KEDA.

- group: argoproj.io
  kind: Rollout
  let:
    canary: "{{ spec.strategy.canary }}"
    # Behind a traffic router the stable pods all stay until the canary has taken over, unless told otherwise.
    keeps_stable: "{{ spec.strategy.blueGreen is defined or (canary.trafficRouting and not canary.dynamicStableScale) }}"
    weights: [0, {$each: "{{ canary.steps }}", $value: "{{ item.setWeight }}"}, 100]
    jumps: [{$each: "{{ weights[1:] }}", $value: "{{ item - weights[index] }}"}]
    apart: "{{ (spec.strategy.blueGreen or canary).antiAffinity }}"
    stable:
      topologyKey: kubernetes.io/hostname
      labelSelector: "{{ spec.selector }}"
      mismatchLabelKeys: [pod-template-hash]
    own: "{{ spec.template.spec.affinity.podAntiAffinity }}"
  groups:
  - name: "{{ name }}"
    like: Deployment
    owner: Rollout
    wholeTemplate: true
    replicas: "{{ spec.replicas }}"
    scaleTarget: true
    selector: "{{ spec.selector or dict(rollout=name) }}"
    workloadRef: "{{ spec.workloadRef | pick('name', 'scaleDown') if spec.workloadRef }}"
    revisionLabel: rollouts-pod-template-hash
    minReadySeconds: "{{ spec.minReadySeconds }}"
    paused: "{{ spec.paused }}"
    blueGreen: "{{ keeps_stable | bool }}"
    strategy:
      rollingUpdate:
        $merge:
        - "{{ canary | pick('maxSurge', 'maxUnavailable') }}"
        - {$if: "{{ canary.trafficRouting }}", maxSurge: "{{ jumps | max }}%", maxUnavailable: 0}
    template:
    - "{{ spec.template }}"
    - $if: "{{ apart }}"
      spec:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - "{{ own.requiredDuringSchedulingIgnoredDuringExecution }}"
            - "{{ stable if apart.requiredDuringSchedulingIgnoredDuringExecution is defined }}"
            preferredDuringSchedulingIgnoredDuringExecution:
            - "{{ own.preferredDuringSchedulingIgnoredDuringExecution }}"
            - $if: "{{ apart.preferredDuringSchedulingIgnoredDuringExecution }}"
              weight: "{{ apart.preferredDuringSchedulingIgnoredDuringExecution.weight }}"
              podAffinityTerm: "{{ stable }}"
    restartOn: "{{ spec.restartAt }}"
  warnings:
  - $if: "{{ canary.steps | selectattr('experiment') | list }}"
    $value: the pods of its experiments are not counted

- group: apps.openshift.io
  kind: DeploymentConfig
  let:
    triggered: [{$each: "{{ spec.triggers }}", $value: "{{ item.imageChangeParams.containerNames }}"}]
  groups:
  - name: "{{ name }}"
    like: Deployment
    owner: DeploymentConfig
    wholeTemplate: true
    replicas: "{{ 0 if spec.test else spec.replicas }}"
    scaleTarget: true
    selector: {deploymentconfig: "{{ name }}"}
    minReadySeconds: "{{ spec.minReadySeconds }}"
    paused: "{{ spec.paused }}"
    strategy:
      type: "{{ 'Recreate' if spec.strategy.type == 'Recreate' }}"
      rollingUpdate: "{{ spec.strategy.rollingParams | pick('maxSurge', 'maxUnavailable') }}"
    template:
    - "{{ spec.template | pick('metadata') }}"
    - spec: "{{ spec.template.spec | omit('containers') }}"
    - spec:
        containers:
        # A trigger fills in the image, whatever stands there.
        - $each: "{{ spec.template.spec.containers }}"
          $value: "{{ item | omit('image') if item.name in (triggered or []) else item }}"
  warnings:
  - $if: "{{ not metadata.uid and spec.strategy.resources.requests }}"
    $value: the deployer pod, which runs during a rollout, is not counted

- group: serving.knative.dev
  kind: Service
  let:
    notes: "{{ spec.template.metadata.annotations }}"
    least: "{{ (notes['autoscaling.knative.dev/min-scale'] or notes['autoscaling.knative.dev/minScale']) | int }}"
    most: "{{ (notes['autoscaling.knative.dev/max-scale'] or notes['autoscaling.knative.dev/maxScale']) | int }}"
    initial: "{{ notes['autoscaling.knative.dev/initial-scale'] | default(notes['autoscaling.knative.dev/initialScale']) }}"
    revision: "{{ status.latestCreatedRevisionName or spec.template.metadata.name or name ~ '-00001' }}"
    pod: "{{ spec.template.spec }}"
    selector: {serving.knative.dev/service: "{{ name }}"}
    queue: queue.sidecar.serving.knative.dev/
  groups:
  - name: "{{ revision }}-deployment"
    kind: Deployment
    minReplicas: "{{ [least, initial | default(1) | int] | max }}"
    scaleTarget: true
    blueGreen: true
    selector: "{{ selector }}"
    labels: {$merge: ["{{ metadata.labels }}", {serving.knative.dev/configuration: "{{ name }}"}]}
    defaults:
      spec:
        containers: [{name: queue-proxy, resources: {requests: {cpu: 25m}}}]
        affinity:
          $if: "{{ pod.affinity is undefined }}"
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: "{{ selector }}"}
                matchLabelKeys: [pod-template-hash]
    template:
    - metadata: "{{ spec.template.metadata | pick('labels', 'annotations') }}"
      spec: "{{ pod | omit('containers', 'initContainers', 'containerConcurrency', 'timeoutSeconds') }}"
    - spec:
        terminationGracePeriodSeconds: "{{ pod.timeoutSeconds }}"
        initContainers:
        - $each: "{{ pod.initContainers }}"
          $merge: [{name: "init-container{{ '-' ~ index if pod.initContainers[1] else '' }}"}, "{{ item }}"]
        containers:
        - $each: "{{ pod.containers }}"
          $merge: [{name: "user-container{{ '-' ~ index if pod.containers[1] else '' }}"}, "{{ item }}"]
        - name: queue-proxy
          resources:
            requests:
              cpu: "{{ notes[queue ~ 'cpu-resource-request'] }}"
              memory: "{{ notes[queue ~ 'memory-resource-request'] }}"
            limits:
              cpu: "{{ notes[queue ~ 'cpu-resource-limit'] }}"
              memory: "{{ notes[queue ~ 'memory-resource-limit'] }}"
    restartOn: "{{ spec.template.metadata.name }}"
    assumes: no more pods than it starts with, and a queue-proxy of 25m
  objects:
  - $if: "{{ most }}"
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: "{{ name }}-revision"}
    spec:
      scaleTargetRef: {kind: Service, name: "{{ name }}"}
      minReplicas: "{{ least or 1 }}"
      maxReplicas: "{{ most }}"

- {group: serving.knative.dev, kind: [Configuration, Revision], ignored: true}

- group: keda.sh
  kind: ScaledObject
  let:
    pinned: "{{ metadata.annotations['autoscaling.keda.sh/paused-replicas'] }}"
  objects:
  - $if: "{{ pinned | default(metadata.annotations['autoscaling.keda.sh/paused'] != true) }}"
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: "{{ spec.advanced.horizontalPodAutoscalerConfig.name or 'keda-hpa-' ~ name }}"}
    spec:
      scaleTargetRef: {kind: "{{ spec.scaleTargetRef.kind or 'Deployment' }}", name: "{{ spec.scaleTargetRef.name }}"}
      minReplicas: "{{ pinned or spec.minReplicaCount or 1 }}"
      maxReplicas: "{{ pinned or spec.maxReplicaCount or 100 }}"
