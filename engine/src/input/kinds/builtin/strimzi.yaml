# Strimzi, after the model classes of its cluster operator.

- group: kafka.strimzi.io
  kind: KafkaNodePool
  related:
    kafka: {kind: Kafka, name: "{{ metadata.labels['strimzi.io/cluster'] }}"}
    pools: {kind: KafkaNodePool, label: strimzi.io/cluster, value: "{{ metadata.labels['strimzi.io/cluster'] }}"}
  let:
    cluster: "{{ metadata.labels['strimzi.io/cluster'] }}"
    component: kafka
    shared: "{{ kafka.spec.kafka }}"
    is_broker: "{{ 'broker' in (spec.roles or []) }}"
    pod: "{{ spec.template.pod or shared.template.pod }}"
    rack: "{{ shared.rack.topologyKey if is_broker }}"
    # Releases before 1.0 let a pool inherit its resources.
    resources: "{{ spec.resources or shared.resources }}"
    image: "{{ shared.image }}"
    storage: "{{ spec.storage }}"
  warnings:
  - $if: "{{ not cluster }}"
    $value: it lacks the label strimzi.io/cluster, so it makes no pods
  - $if: "{{ cluster and not kafka }}"
    $value: "the input lacks its Kafka {{ cluster }}, whose rack and pod template would apply"
  groups:
  - $if: "{{ cluster }}"
    name: "{{ cluster }}-{{ name }}"
    replicas: "{{ spec.replicas }}"
    scaleTarget: true
    # The pools of a cluster share one run of numbers.
    ordinals: {start: "{{ pools | selectattr('metadata.name', 'lt', name) | map(attribute='spec.replicas') | sum }}"}
    selector: {strimzi.io/cluster: "{{ cluster }}", strimzi.io/pool-name: "{{ name }}"}
    labels:
      $merge:
      - "{{ metadata.labels }}"
      - &labels
        strimzi.io/kind: "{{ 'Kafka' if kind == 'KafkaNodePool' else kind }}"
        strimzi.io/cluster: "{{ cluster }}"
        strimzi.io/name: "{{ cluster }}-{{ component }}"
        app.kubernetes.io/name: "{{ component }}"
        app.kubernetes.io/instance: "{{ cluster }}"
        app.kubernetes.io/part-of: "strimzi-{{ cluster }}"
        app.kubernetes.io/managed-by: strimzi-cluster-operator
      - strimzi.io/component-type: kafka
        strimzi.io/controller-name: "{{ cluster }}-{{ name }}"
        strimzi.io/broker-role: "{{ is_broker }}"
        strimzi.io/controller-role: "{{ 'controller' in (spec.roles or []) }}"
    restartOn: ["{{ shared | pick('version', 'listeners', 'authorization', 'jvmOptions') }}", "{{ spec.jvmOptions }}"]
    <<: &pod-set
      like: StatefulSet
      owner: StrimziPodSet
      podManagementPolicy: Parallel
      template:
      - &pod
        metadata: "{{ pod.metadata }}"
        spec: >-
          {{ pod | pick('affinity', 'tolerations', 'topologySpreadConstraints', 'priorityClassName', 'schedulerName',
          'terminationGracePeriodSeconds') }}
      - spec:
          containers:
          - name: "{{ '' if component in ['kafka', 'zookeeper'] else cluster ~ '-' }}{{ component }}"
            image: "{{ image }}"
            resources: "{{ resources }}"
      - $if: "{{ rack }}"
        spec:
          initContainers: [{name: kafka-init, resources: "{{ resources }}"}]
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - $each: >-
                    {{ pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
                    or [{}] }}
                  matchFields: "{{ item.matchFields }}"
                  matchExpressions: ["{{ item.matchExpressions }}", {key: "{{ rack }}", operator: Exists}]
      volumeClaimTemplates:
      - $each: "{{ storage.volumes if storage.type == 'jbod' else [storage] }}"
        $if: "{{ item.type == 'persistent-claim' }}"
        metadata: {name: "data{{ '-' ~ item.id if storage.type == 'jbod' else '' }}"}
        spec:
          storageClassName: "{{ item.class }}"
          selector: {matchLabels: "{{ item.selector }}"}
          resources: {requests: {storage: "{{ item.size }}"}}

- group: kafka.strimzi.io
  kind: Kafka
  related:
    pools: {kind: KafkaNodePool, label: strimzi.io/cluster, value: "{{ name }}"}
  let:
    cluster: "{{ name }}"
    has_own_brokers: "{{ spec.kafka.replicas and not pools and metadata.annotations['strimzi.io/node-pools'] != 'enabled' }}"
  warnings:
  - $if: "{{ not pools and not has_own_brokers }}"
    $value: the input has no KafkaNodePool for it, so no new broker is counted
  groups:
  # Older releases run brokers and ZooKeeper from this resource.
  - $each: [{$if: "{{ spec.zookeeper }}", $value: zookeeper}, {$if: "{{ has_own_brokers }}", $value: kafka}]
    $let:
      component: "{{ item }}"
      pod: "{{ spec[item].template.pod }}"
      rack: "{{ spec[item].rack.topologyKey }}"
      resources: "{{ spec[item].resources }}"
      image: "{{ spec[item].image }}"
      storage: "{{ spec[item].storage }}"
    name: "{{ name }}-{{ item }}"
    replicas: "{{ spec[item].replicas }}"
    selector: &selector {strimzi.io/cluster: "{{ name }}", strimzi.io/name: "{{ name }}-{{ component }}"}
    labels: *labels
    restartOn: "{{ spec[item] | pick('version', 'listeners', 'authorization', 'jvmOptions') }}"
    <<: *pod-set
  - $let: {component: entity-operator, pod: "{{ spec.entityOperator.template.pod }}"}
    $if: "{{ spec.entityOperator.topicOperator is defined or spec.entityOperator.userOperator is defined }}"
    name: "{{ name }}-entity-operator"
    kind: Deployment
    replicas: 1
    selector: *selector
    labels: *labels
    strategy: {type: Recreate}
    template:
    - *pod
    - spec:
        containers:
        - $each: [topic, user]
          $let: {operator: "{{ spec.entityOperator[item ~ 'Operator'] }}"}
          $if: "{{ operator is defined }}"
          name: "{{ item }}-operator"
          resources: "{{ operator.resources }}"
  - $each: [{field: cruiseControl, name: cruise-control}, {field: kafkaExporter, name: kafka-exporter}]
    $let: {component: "{{ item.name }}", pod: "{{ spec[item.field].template.pod }}"}
    $if: "{{ spec[item.field] is defined }}"
    name: "{{ name }}-{{ component }}"
    kind: Deployment
    replicas: 1
    selector: *selector
    labels: *labels
    strategy: &one-more {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
    template:
    - *pod
    - spec:
        containers:
        - name: "{{ name ~ '-' if component == 'kafka-exporter' else '' }}{{ component }}"
          resources: "{{ spec[item.field].resources }}"
  objects:
  - $let: {component: kafka, budget: "{{ spec.kafka.template.podDisruptionBudget }}"}
    <<: &budget
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: "{{ name }}-{{ component }}"}
      spec: {maxUnavailable: "{{ budget.maxUnavailable | default(1) }}", selector: {matchLabels: *selector}}

- group: kafka.strimzi.io
  kind: [KafkaConnect, KafkaMirrorMaker2]
  let:
    cluster: "{{ name }}"
    component: "{{ 'connect' if kind == 'KafkaConnect' else 'mirrormaker2' }}"
    pod: "{{ spec.template.pod }}"
    rack: "{{ spec.rack.topologyKey }}"
    resources: "{{ spec.resources }}"
    image: "{{ spec.image }}"
    storage: {}
    budget: "{{ spec.template.podDisruptionBudget }}"
  groups:
  - name: "{{ name }}-{{ component }}"
    replicas: "{{ spec.replicas | default(3) }}"
    scaleTarget: true
    selector: *selector
    labels:
      $merge:
      - "{{ metadata.labels }}"
      - *labels
      - app.kubernetes.io/name: "{{ 'kafka-connect' if kind == 'KafkaConnect' else 'kafka-mirror-maker-2' }}"
    restartOn: "{{ spec | omit('replicas', 'mirrors', 'logging') }}"
    <<: *pod-set
  objects: [*budget]

- group: kafka.strimzi.io
  kind: KafkaBridge
  let: {cluster: "{{ name }}", component: bridge, pod: "{{ spec.template.pod }}"}
  groups:
  - name: "{{ name }}-bridge"
    kind: Deployment
    replicas: "{{ spec.replicas }}"
    scaleTarget: true
    selector: *selector
    labels: *labels
    strategy: *one-more
    template:
    - *pod
    - spec:
        containers: [{name: "{{ name }}-bridge", image: "{{ spec.image }}", resources: "{{ spec.resources }}"}]
    restartOn: "{{ spec | omit('replicas') }}"

- {group: kafka.strimzi.io, kind: KafkaTopic, ignored: true}
- {group: core.strimzi.io, kind: StrimziPodSet, ignored: true}
