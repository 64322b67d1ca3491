# RabbitMQ's cluster operator, after its internal/resource/statefulset.go and the defaults of its API.

- group: rabbitmq.com
  kind: RabbitmqCluster
  let:
    override: "{{ spec.override.statefulSet.spec }}"
    selector: {app.kubernetes.io/name: "{{ name }}"}
    size: "{{ spec.persistence.storage | default('10Gi') }}"
  groups:
  - name: "{{ name }}-server"
    kind: StatefulSet
    replicas: "{{ override.replicas | default(spec.replicas) }}"
    podManagementPolicy: "{{ override.podManagementPolicy or 'Parallel' }}"
    updateStrategy: "{{ override.updateStrategy }}"
    minReadySeconds: "{{ override.minReadySeconds }}"
    selector: "{{ selector }}"
    labels: {app.kubernetes.io/component: rabbitmq, app.kubernetes.io/part-of: rabbitmq}
    defaults:
      spec:
        terminationGracePeriodSeconds: 604800
        initContainers:
        - {name: setup-container, resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {cpu: 20m, memory: 64Mi}}}
        containers:
        - $if: "{{ spec.resources is undefined }}"
          name: rabbitmq
          resources: {requests: {cpu: 1, memory: 2Gi}, limits: {cpu: 2, memory: 2Gi}}
        topologySpreadConstraints:
        - $if: "{{ metadata.annotations['rabbitmq.com/disable-default-topology-spread-constraints'] != true }}"
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: "{{ selector }}"}
    template:
    - spec: "{{ spec | pick('affinity', 'tolerations', 'terminationGracePeriodSeconds') }}"
    - spec:
        containers: [{name: rabbitmq, image: "{{ spec.image }}", resources: "{{ spec.resources }}"}]
    - "{{ override.template }}"
    volumeClaimTemplates:
      $if: "{{ size | quantity }}"
      $value:
      - "{{ override.volumeClaimTemplates }}"
      - $if: "{{ not override.volumeClaimTemplates }}"
        metadata: {name: persistence}
        spec:
          storageClassName: "{{ spec.persistence.storageClassName }}"
          resources: {requests: {storage: "{{ size }}"}}
    restartOn: ["{{ spec.rabbitmq | omit('additionalPlugins') }}", "{{ spec.tls }}"]
