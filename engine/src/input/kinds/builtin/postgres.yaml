# CloudNativePG, after its pkg/specs, and Zalando's operator, after its pkg/cluster and the settings that it ships with.

- group: postgresql.cnpg.io
  kind: Cluster
  let:
    selector: {cnpg.io/cluster: "{{ name }}", cnpg.io/podRole: instance}
    affinity: "{{ spec.affinity }}"
    apart: "{{ (affinity.podAntiAffinityType or 'preferred') if affinity.enablePodAntiAffinity != false }}"
    term:
      topologyKey: "{{ affinity.topologyKey or 'kubernetes.io/hostname' }}"
      labelSelector: {matchLabels: "{{ selector }}"}
    preferred: {$if: "{{ apart == 'preferred' }}", weight: 100, podAffinityTerm: "{{ term }}"}
    volumes:
    - {name: pgdata, suffix: "", storage: "{{ spec.storage }}"}
    - {$if: "{{ spec.walStorage }}", name: pg-wal, suffix: -wal, storage: "{{ spec.walStorage }}"}
    - $each: "{{ spec.tablespaces }}"
      $let: {plain: "{{ item.name | lower | replace('_', '-') }}"}
      name: "tbs-{{ plain }}"
      suffix: "-tbs-{{ plain }}"
      storage: "{{ item.storage }}"
  groups:
  - $if: "{{ metadata.annotations['cnpg.io/hibernation'] not in ['on', true] }}"
    name: "{{ name }}"
    like: StatefulSet
    owner: Cluster
    replicas: "{{ spec.instances }}"
    scaleTarget: true
    ordinals: {start: 1}
    podManagementPolicy: Parallel
    selector: "{{ selector }}"
    labels:
      app.kubernetes.io/name: postgresql
      app.kubernetes.io/instance: "{{ name }}"
      app.kubernetes.io/component: database
      app.kubernetes.io/managed-by: cloudnative-pg
    defaults:
      spec:
        terminationGracePeriodSeconds: 1800
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution: ["{{ preferred }}"]
    template:
    - spec: "{{ spec | pick('topologySpreadConstraints', 'priorityClassName', 'schedulerName') }}"
    - spec: "{{ affinity | pick('nodeSelector', 'tolerations') }}"
    - metadata: "{{ spec.inheritedMetadata }}"
      spec:
        terminationGracePeriodSeconds: "{{ spec.stopDelay }}"
        initContainers: [{name: bootstrap-controller, resources: "{{ spec.resources }}"}]
        containers: [{name: postgres, image: "{{ spec.imageName }}", resources: "{{ spec.resources }}"}]
        affinity:
          nodeAffinity: "{{ affinity.nodeAffinity }}"
          podAffinity: "{{ affinity.additionalPodAffinity }}"
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - "{{ term if apart == 'required' }}"
            - "{{ affinity.additionalPodAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution }}"
            preferredDuringSchedulingIgnoredDuringExecution:
              $let: {more: "{{ affinity.additionalPodAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution }}"}
              $value: ["{{ preferred if more }}", "{{ more }}"]
    volumeClaimTemplates:
    - $each: "{{ volumes }}"
      metadata: {name: "{{ item.name }}"}
      claimSuffix: "{{ item.suffix }}"
      spec:
        $merge:
        - "{{ item.storage.pvcTemplate }}"
        - {storageClassName: "{{ item.storage.storageClass }}", resources: {requests: {storage: "{{ item.storage.size }}"}}}
    restartOn: "{{ spec | pick('imageCatalogRef', 'env', 'envFrom', 'plugins', 'projectedVolumeTemplate') }}"
    assumes: "{{ 'that its plugins add no sidecar' if spec.plugins }}"

- group: postgresql.cnpg.io
  kind: Pooler
  groups:
  - name: "{{ name }}"
    kind: Deployment
    replicas: "{{ spec.instances }}"
    scaleTarget: true
    selector: {cnpg.io/poolerName: "{{ name }}"}
    labels: {cnpg.io/cluster: "{{ spec.cluster.name }}", cnpg.io/podRole: pooler}
    strategy: "{{ spec.deploymentStrategy }}"
    template: [{spec: {containers: [{name: pgbouncer}]}}, "{{ spec.template }}"]

- group: acid.zalan.do
  kind: postgresql
  let:
    sized:
    - {name: postgres, image: "{{ spec.dockerImage }}", resources: "{{ spec.resources }}"}
    - $each: "{{ spec.sidecars }}"
      $value: "{{ item | pick('name', 'image', 'resources') }}"
    labels: {cluster-name: "{{ name }}", team: "{{ spec.teamId }}"}
  groups:
  - name: "{{ name }}"
    kind: StatefulSet
    replicas: "{{ spec.numberOfInstances }}"
    selector: {application: spilo, cluster-name: "{{ name }}"}
    labels: "{{ labels }}"
    defaults:
      spec:
        terminationGracePeriodSeconds: 300
        containers:
        - $each: "{{ sized }}"
          $let: {cpu: 100m, memory: 100Mi, memory_limit: 500Mi, stated: "{{ item.resources }}"}
          name: "{{ item.name }}"
          resources: &default-resources
            requests: {cpu: "{{ cpu }}", memory: "{{ memory }}"}
            # The operator raises a limit that is below its request.
            limits:
              cpu: "{{ [1, stated.requests.cpu | quantity] | max }}"
              memory: "{{ [memory_limit | quantity, stated.requests.memory | quantity] | max }}"
    template:
    - spec:
        containers: "{{ sized }}"
        initContainers: "{{ spec.initContainers }}"
        topologySpreadConstraints: "{{ spec.topologySpreadConstraints }}"
        priorityClassName: "{{ spec.podPriorityClassName }}"
        schedulerName: "{{ spec.schedulerName }}"
    - &placement
      metadata: {annotations: "{{ spec.podAnnotations }}"}
      spec: {tolerations: "{{ spec.tolerations }}", affinity: {nodeAffinity: "{{ spec.nodeAffinity }}"}}
    volumeClaimTemplates:
    - metadata: {name: pgdata}
      spec:
        storageClassName: "{{ spec.volume.storageClass }}"
        selector: "{{ spec.volume.selector }}"
        resources: {requests: {storage: "{{ spec.volume.size }}"}}
    restartOn: ["{{ spec.postgresql.version }}", "{{ spec | pick('env', 'sidecars', 'additionalVolumes', 'tls') }}"]
    assumes: the default resources that the operator ships with, and no anti-affinity
  - $each:
    - {$if: "{{ spec.enableConnectionPooler | default(spec.connectionPooler is defined) }}", $value: pooler}
    - {$if: "{{ spec.enableReplicaConnectionPooler }}", $value: pooler-repl}
    $let: {cpu: 500m, memory: 100Mi, memory_limit: 100Mi, stated: "{{ spec.connectionPooler.resources }}"}
    name: "{{ name }}-{{ item }}"
    kind: Deployment
    replicas: "{{ spec.connectionPooler.numberOfInstances | default(2) }}"
    selector: {application: db-connection-pooler, connection-pooler: "{{ name }}-{{ item }}"}
    labels: "{{ labels }}"
    defaults: {spec: {containers: [{name: connection-pooler, resources: *default-resources}]}}
    template:
    - spec:
        containers:
        - {name: connection-pooler, image: "{{ spec.connectionPooler.dockerImage }}", resources: "{{ stated }}"}
    - *placement
