# Elastic Cloud on Kubernetes, after its pkg/controller/{elasticsearch/nodespec,kibana}.

- group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  let:
    cluster: {elasticsearch.k8s.elastic.co/cluster-name: "{{ name }}"}
  groups:
  - $each: "{{ spec.nodeSets }}"
    $let:
      pod: "{{ item.podTemplate }}"
      stated:
        $merge:
        - "{{ (pod.spec.containers | selectattr('name', 'eq', 'elasticsearch') | first).resources }}"
        - "{{ item.resources }}"
      usual: &usual {$if: "{{ not stated }}", requests: {memory: 2Gi}, limits: {memory: 2Gi}}
      selector: {elasticsearch.k8s.elastic.co/statefulset-name: "{{ name }}-es-{{ item.name }}"}
      roles: "{{ item.config['node.roles'] | default(item.config.node.roles) | default(['master', 'data', 'ingest']) }}"
      zones: "{{ item.zoneAwareness }}"
      zone: "{{ zones.topologyKey or 'topology.kubernetes.io/zone' }}"
    name: "{{ name }}-es-{{ item.name }}"
    kind: StatefulSet
    replicas: "{{ item.count | default(0) }}"
    podManagementPolicy: Parallel
    selector: "{{ selector }}"
    labels:
      common.k8s.elastic.co/type: elasticsearch
      elasticsearch.k8s.elastic.co/cluster-name: "{{ name }}"
      elasticsearch.k8s.elastic.co/node-master: "{{ 'master' in roles }}"
      elasticsearch.k8s.elastic.co/node-data: "{{ 'data' in roles }}"
      elasticsearch.k8s.elastic.co/node-ingest: "{{ 'ingest' in roles }}"
    defaults:
      spec:
        terminationGracePeriodSeconds: 180
        initContainers:
        - name: elastic-internal-init-filesystem
          resources: &small {requests: {cpu: 100m, memory: 50Mi}, limits: {cpu: 100m, memory: 50Mi}}
        - {name: elastic-internal-suspend, resources: "{{ usual }}"}
        containers: [{name: elasticsearch, resources: "{{ usual }}"}]
        affinity:
          $if: "{{ pod.spec.affinity is undefined }}"
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: "{{ cluster }}"}}
    template:
    - $if: "{{ zones is defined }}"
      spec:
        topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: "{{ zone }}"
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {$merge: ["{{ cluster }}", "{{ selector }}"]}}
    - "{{ pod }}"
    - metadata: {labels: {elasticsearch.k8s.elastic.co/version: "{{ spec.version }}"}}
      spec:
        initContainers: [{name: elastic-internal-suspend, resources: "{{ stated }}"}]
        containers: [{name: elasticsearch, image: "{{ spec.image }}", resources: "{{ stated }}"}]
    - $if: "{{ zones is defined }}"
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - $each: >-
                  {{ pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
                  or [{}] }}
                matchExpressions:
                - "{{ item.matchExpressions }}"
                - {key: "{{ zone }}", operator: "{{ 'In' if zones.zones else 'Exists' }}", values: "{{ zones.zones }}"}
    volumeClaimTemplates:
    - "{{ item.volumeClaimTemplates }}"
    - $if: "{{ not item.volumeClaimTemplates and 'elasticsearch-data' not in pod.spec.volumes | map(attribute='name') }}"
      metadata: {name: elasticsearch-data}
      spec: {resources: {requests: {storage: 1Gi}}}
    restartOn: ["{{ item.config }}", "{{ spec | pick('secureSettings', 'monitoring') }}"]
    assumes: &no-beats "{{ 'no Metricbeat or Filebeat sidecar, which its monitoring adds' if spec.monitoring.metrics or spec.monitoring.logs }}"
  objects:
  - $if: "{{ spec.podDisruptionBudget != {} }}"
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: "{{ name }}-es-default"}
    spec: "{{ spec.podDisruptionBudget.spec or dict(maxUnavailable=1, selector=dict(matchLabels=cluster)) }}"

- group: kibana.k8s.elastic.co
  kind: Kibana
  let:
    stated:
      $merge:
      - "{{ (spec.podTemplate.spec.containers | selectattr('name', 'eq', 'kibana') | first).resources }}"
      - "{{ spec.resources }}"
    usual: *usual
  groups:
  - name: "{{ name }}-kb"
    kind: Deployment
    replicas: "{{ spec.count | default(0) }}"
    scaleTarget: true
    selector: {kibana.k8s.elastic.co/name: "{{ name }}"}
    labels: {common.k8s.elastic.co/type: kibana}
    defaults:
      spec:
        initContainers: [{name: elastic-internal-init, resources: *small}]
        containers: [{name: kibana, resources: "{{ usual }}"}]
    template:
    - "{{ spec.podTemplate }}"
    - metadata: {labels: {kibana.k8s.elastic.co/version: "{{ spec.version }}"}}
      spec:
        containers: [{name: kibana, image: "{{ spec.image }}", resources: "{{ stated }}"}]
    restartOn: "{{ spec | pick('config', 'secureSettings', 'monitoring') }}"
    assumes: *no-beats
