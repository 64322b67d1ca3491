# The Prometheus operator, after its pkg/{prometheus,alertmanager,thanos}/statefulset.go.

- group: monitoring.coreos.com
  kind: [Prometheus, PrometheusAgent]
  let:
    stem: "{{ 'prometheus' if kind == 'Prometheus' else 'prom-agent' }}-{{ name }}"
    volume: "{{ stem }}-db"
    own:
      app.kubernetes.io/name: "{{ 'prometheus' if kind == 'Prometheus' else 'prometheus-agent' }}"
      operator.prometheus.io/name: "{{ name }}"
  groups:
  - $each: "{{ range([spec.shards or 1, 1] | max) }}"
    $let:
      shard: {operator.prometheus.io/shard: "{{ item if spec.mode != 'DaemonSet' }}"}
    name: "{{ stem }}{{ '-shard-' ~ item if item else '' }}"
    kind: "{{ 'DaemonSet' if spec.mode == 'DaemonSet' else 'StatefulSet' }}"
    selector: {$merge: ["{{ own }}", "{{ shard }}"]}
    labels:
      app.kubernetes.io/instance: "{{ name }}"
      app.kubernetes.io/managed-by: prometheus-operator
      prometheus: "{{ name if kind == 'Prometheus' }}"
    defaults:
      spec:
        terminationGracePeriodSeconds: 600
        initContainers: &init-reloader
        - name: init-config-reloader
          resources: &reloader {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
        containers: &with-reloader [{name: config-reloader, resources: *reloader}]
    template:
    - spec:
        containers:
        - {name: prometheus, image: "{{ spec.image }}", resources: "{{ spec.resources }}"}
        - $if: "{{ spec.thanos is defined }}"
          name: thanos-sidecar
          image: "{{ spec.thanos.image }}"
          resources: "{{ spec.thanos.resources }}"
    - &stated
      metadata: {labels: "{{ spec.podMetadata.labels }}", annotations: "{{ spec.podMetadata.annotations }}"}
      spec: >-
        {{ spec | pick('containers', 'initContainers', 'volumes', 'nodeSelector', 'affinity', 'tolerations',
        'topologySpreadConstraints', 'priorityClassName', 'schedulerName', 'hostNetwork',
        'terminationGracePeriodSeconds') }}
    - &unclaimed-storage
      spec:
        volumes:
        - $if: "{{ spec.storage.emptyDir is defined or spec.storage.ephemeral }}"
          $merge: [{name: "{{ volume }}"}, "{{ spec.storage | pick('emptyDir', 'ephemeral') }}"]
    - spec:
        topologySpreadConstraints:
        - $each: "{{ spec.topologySpreadConstraints }}"
          $if: "{{ item.additionalLabelSelectors }}"
          topologyKey: "{{ item.topologyKey }}"
          labelSelector:
            matchLabels: {$merge: ["{{ own }}", "{{ shard if item.additionalLabelSelectors == 'OnShard' }}"]}
    restartOn: >-
      {{ spec | pick('version', 'retention', 'retentionSize', 'walCompression', 'enableFeatures', 'enableAdminAPI',
      'enableRemoteWriteReceiver', 'externalUrl', 'routePrefix', 'logLevel', 'logFormat', 'additionalArgs', 'query',
      'thanos', 'secrets', 'configMaps', 'volumeMounts', 'securityContext', 'serviceAccountName', 'listenLocal') }}
    <<: &stateful-set
      replicas: "{{ spec.replicas }}"
      podManagementPolicy: "{{ spec.podManagementPolicy or 'Parallel' }}"
      updateStrategy: "{{ spec.updateStrategy }}"
      minReadySeconds: "{{ spec.minReadySeconds }}"
      volumeClaimTemplates:
      - $if: "{{ spec.storage.volumeClaimTemplate and spec.storage.emptyDir is undefined and not spec.storage.ephemeral }}"
        $merge: [{metadata: {name: "{{ volume }}"}}, "{{ spec.storage.volumeClaimTemplate }}"]
      assumes: a config-reloader of 10m and 50Mi

- group: monitoring.coreos.com
  kind: Alertmanager
  let:
    volume: "alertmanager-{{ name }}-db"
  groups:
  - name: "alertmanager-{{ name }}"
    kind: StatefulSet
    selector: {app.kubernetes.io/name: alertmanager, alertmanager: "{{ name }}"}
    labels: &labels {app.kubernetes.io/instance: "{{ name }}", app.kubernetes.io/managed-by: prometheus-operator}
    defaults:
      spec: {terminationGracePeriodSeconds: 120, initContainers: *init-reloader, containers: *with-reloader}
    template:
    - spec:
        containers:
        - name: alertmanager
          image: "{{ spec.image }}"
          resources: &at-least-memory {$merge: [{requests: {memory: 200Mi}}, "{{ spec.resources }}"]}
    - *stated
    - *unclaimed-storage
    restartOn: >-
      {{ spec | pick('version', 'replicas', 'retention', 'enableFeatures', 'externalUrl', 'routePrefix', 'logLevel',
      'logFormat', 'additionalArgs', 'additionalPeers', 'secrets', 'configMaps', 'volumeMounts', 'securityContext',
      'serviceAccountName', 'listenLocal') }}
    <<: *stateful-set

- group: monitoring.coreos.com
  kind: ThanosRuler
  let:
    volume: "thanos-ruler-{{ name }}-data"
  groups:
  - name: "thanos-ruler-{{ name }}"
    kind: StatefulSet
    selector: {app.kubernetes.io/name: thanos-ruler, thanos-ruler: "{{ name }}"}
    labels: *labels
    defaults:
      spec: {terminationGracePeriodSeconds: 120, containers: *with-reloader}
    template:
    - spec:
        containers: [{name: thanos-ruler, image: "{{ spec.image }}", resources: *at-least-memory}]
    - *stated
    - *unclaimed-storage
    restartOn: "{{ spec | omit('replicas', 'ruleSelector', 'ruleNamespaceSelector', 'storage', 'paused') }}"
    <<: *stateful-set
