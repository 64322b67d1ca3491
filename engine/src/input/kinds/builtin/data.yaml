# The operators of Spark, Flink and Ray, each after its own source.

- group: sparkoperator.k8s.io
  kind: SparkApplication
  let:
    conf: "{{ spec.sparkConf }}"
    dynamic: "{{ spec.dynamicAllocation if spec.dynamicAllocation.enabled }}"
    instances: "{{ spec.executor.instances | default(conf['spark.executor.instances']) }}"
    factor: "{{ spec.memoryOverheadFactor or (0.4 if spec.type in ['Python', 'R'] else 0.1) }}"
    ended: "{{ metadata.uid and status.applicationState.state in ['COMPLETED', 'FAILED'] }}"
  groups:
  - $each: [driver, executor]
    $let:
      pod: "{{ spec[item] }}"
      is_driver: "{{ item == 'driver' }}"
      key: "spark.{{ item }}."
      heap: "{{ (pod.memory or conf[key ~ 'memory'] or '1g') | java_size('m') // 1048576 }}"
      overhead: "{{ (pod.memoryOverhead or conf[key ~ 'memoryOverhead']) | java_size('m') // 1048576 }}"
      parts:
      - "{{ heap }}"
      - "{{ overhead or [(heap * (conf[key ~ 'memoryOverheadFactor'] or factor) | float) | int, 384] | max }}"
      - "{{ conf['spark.executor.pyspark.memory'] | java_size('m') // 1048576 if spec.type == 'Python' and not is_driver }}"
      - "{{ conf['spark.memory.offHeap.size'] | java_size // 1048576 if conf['spark.memory.offHeap.enabled'] and not is_driver }}"
    $if: "{{ not ended and not spec.suspend }}"
    name: "{{ name }}-{{ 'driver' if is_driver else 'exec' }}"
    like: Deployment
    replicas: "{{ 1 if is_driver else (instances | default(1) if not dynamic) }}"
    minReplicas: "{{ [instances or 0, dynamic.initialExecutors or 0, dynamic.minExecutors or 0] | max if dynamic and not is_driver }}"
    scaleTarget: "{{ not is_driver }}"
    strategy: {type: Recreate}
    selector: {sparkoperator.k8s.io/app-name: "{{ name }}", spark-role: "{{ item }}"}
    template:
    - "{{ pod.template }}"
    - spec: {nodeSelector: "{{ spec.nodeSelector }}"}
    - metadata: "{{ pod | pick('labels', 'annotations') }}"
      spec: >-
        {{ pod | pick('nodeSelector', 'affinity', 'tolerations', 'priorityClassName', 'schedulerName', 'hostNetwork',
        'initContainers', 'terminationGracePeriodSeconds') }}
    - spec:
        volumes:
        - $each: "{{ spec.volumes }}"
          $value: "{{ item if item.name in pod.volumeMounts | map(attribute='name') }}"
        containers:
        - name: "spark-kubernetes-{{ item }}"
          image: "{{ pod.image or spec.image }}"
          resources:
            requests:
              cpu: "{{ pod.coreRequest or pod.cores or conf[key ~ 'cores'] or 1 }}"
              memory: "{{ parts | sum }}Mi"
            limits:
              cpu: "{{ pod.coreLimit }}"
              memory: "{{ pod.memoryLimit | java_size('m') // 1048576 or parts | sum }}Mi"
              "{{ pod.gpu.name }}": "{{ pod.gpu.quantity }}"
        - "{{ pod.sidecars }}"
    restartOn: "{{ spec | pick('mainClass', 'mainApplicationFile', 'arguments', 'sparkConf', 'deps') }}"
  objects:
  - $if: "{{ dynamic.maxExecutors and not ended }}"
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: "{{ name }}-exec"}
    spec:
      scaleTargetRef: {kind: SparkApplication, name: "{{ name }}"}
      minReplicas: "{{ dynamic.minExecutors or 1 }}"
      maxReplicas: "{{ dynamic.maxExecutors }}"
  warnings:
  - $if: "{{ spec.batchScheduler }}"
    $value: "its pods are placed one by one as kube-scheduler would, and not by {{ spec.batchScheduler }}"

- group: flink.apache.org
  kind: FlinkDeployment
  let:
    conf: "{{ spec.flinkConfiguration }}"
    slots: "{{ (conf['taskmanager.numberOfTaskSlots'] or conf.taskmanager.numberOfTaskSlots or 1) | int }}"
    needed: "{{ ((spec.job.parallelism or 1) / slots) | ceil if spec.job else 0 }}"
    standalone: "{{ spec.mode == 'standalone' }}"
  groups:
  - $each: [jobManager, taskManager]
    $let:
      role: "{{ spec[item] }}"
      component: "{{ item | lower }}"
      amounts: {$merge: ["{{ role.resources.limits }}", "{{ role.resources.requests }}"]}
      size: "{{ amounts.memory or role.resource.memory or conf[component ~ '.memory.process.size'] }}"
      requests:
        cpu: "{{ amounts.cpu or role.resource.cpu or conf['kubernetes.' ~ component ~ '.cpu.amount'] or 1 }}"
        memory: "{{ size | java_size // 1048576 if size }}Mi"
        ephemeral-storage: "{{ amounts['ephemeral-storage'] or role.resource.ephemeralStorage }}"
    $if: "{{ spec.job.state != 'suspended' }}"
    name: "{{ name }}{{ '-taskmanager' if item == 'taskManager' else '' }}"
    kind: Deployment
    replicas: "{{ role.replicas or (1 if item == 'jobManager' else (needed or 1) if standalone) if item == 'jobManager' or standalone or spec.job }}"
    # Flink itself starts the task managers that its jobs need.
    minReplicas: "{{ needed if item == 'taskManager' and not standalone }}"
    scaleTarget: "{{ item == 'taskManager' }}"
    strategy: {type: Recreate}
    selector: {app: "{{ name }}", component: "{{ component }}"}
    labels: {type: "flink-{{ 'standalone' if standalone else 'native' }}-kubernetes"}
    template:
    - "{{ spec.podTemplate | pick('metadata', 'spec') }}"
    - "{{ role.podTemplate | pick('metadata', 'spec') }}"
    - spec:
        containers:
        - name: flink-main-container
          image: "{{ spec.image }}"
          resources:
            requests: "{{ requests }}"
            limits:
              $merge:
              - "{{ requests }}"
              - "{{ role.resources.limits | omit('memory') }}"
              - memory: "{{ role.resources.limits.memory | java_size if role.resources.limits.memory }}"
    restartOn: ["{{ spec | pick('flinkVersion', 'flinkConfiguration', 'restartNonce') }}", "{{ spec.job }}"]
    assumes: "{{ 'no memory, since none is stated' if not size }}"

- group: ray.io
  kind: [RayCluster, RayJob, RayService]
  let:
    ray: "{{ spec.rayClusterSpec or spec.rayClusterConfig or spec }}"
    cluster: "{{ status.rayClusterName or status.activeServiceStatus.rayClusterName or name }}"
    # A job or a service speaks for the RayCluster that it has made.
    runs: >-
      {{ ray.headGroupSpec and (not spec.suspend or metadata.labels['kueue.x-k8s.io/queue-name'])
      and owner not in ['RayJob', 'RayService']
      and not (metadata.uid and spec.shutdownAfterJobFinishes and status.jobDeploymentStatus in ['Complete', 'Failed']) }}
    isGang: "{{ metadata.labels['ray.io/gang-scheduling-enabled'] is defined }}"
    fewest:
    - $each: "{{ ray.workerGroupSpecs }}"
      $value: "{{ 0 if item.suspend else (item.minReplicas or 0) * (item.numOfHosts or 1) }}"
    minimum: "{{ 1 + fewest | sum if ray.enableInTreeAutoscaling and not metadata.labels['kueue.x-k8s.io/queue-name'] }}"
  groups:
  - $if: "{{ runs }}"
    name: "{{ cluster }}-head"
    replicas: 1
    selector: {ray.io/cluster: "{{ cluster }}", ray.io/node-type: head}
    gang: {part: head, always: "{{ isGang }}", minimum: "{{ minimum }}"}
    labels: {$merge: [&labels {ray.io/is-ray-node: "yes", app.kubernetes.io/name: kuberay}, {ray.io/group: headgroup}]}
    defaults:
      $if: "{{ ray.enableInTreeAutoscaling and not ray.autoscalerOptions.resources }}"
      spec:
        containers: [{name: autoscaler, resources: {requests: &autoscaler {cpu: 500m, memory: 512Mi}, limits: *autoscaler}}]
    template:
    - "{{ ray.headGroupSpec.template }}"
    - $if: "{{ ray.enableInTreeAutoscaling }}"
      spec: {containers: [{name: autoscaler, resources: "{{ ray.autoscalerOptions.resources }}"}]}
    <<: &update
      like: Deployment
      blueGreen: "{{ kind == 'RayService' }}"
      strategy: {type: Recreate}
  - $each: "{{ ray.workerGroupSpecs if runs }}"
    $let:
      wanted: "{{ [[item.replicas or 0, item.minReplicas or 0] | max, item.maxReplicas | default(2147483647)] | min }}"
    name: "{{ cluster }}-{{ item.groupName }}-worker"
    replicas: "{{ 0 if item.suspend else wanted * (item.numOfHosts or 1) }}"
    selector: {ray.io/cluster: "{{ cluster }}", ray.io/node-type: worker, ray.io/group: "{{ item.groupName }}"}
    gang: {part: "{{ item.groupName }}", always: "{{ isGang }}", minimum: "{{ minimum }}"}
    labels: *labels
    defaults:
      spec:
        initContainers: [{name: wait-gcs-ready, resources: {requests: &wait {cpu: 200m, memory: 256Mi}, limits: *wait}}]
    template: "{{ item.template }}"
    <<: *update
  - $if: "{{ runs and kind == 'RayJob' and (spec.submissionMode or 'K8sJobMode') == 'K8sJobMode' }}"
    name: "{{ name }}"
    kind: Job
    selector: {job-name: "{{ name }}"}
    defaults:
      $if: "{{ not spec.submitterPodTemplate }}"
      spec:
        containers:
        - {name: ray-job-submitter, resources: {requests: {cpu: 500m, memory: 200Mi}, limits: {cpu: 1, memory: 1Gi}}}
    template: "{{ spec.submitterPodTemplate }}"
  objects:
  - $each: "{{ ray.workerGroupSpecs if runs and ray.enableInTreeAutoscaling }}"
    $if: "{{ item.maxReplicas and item.maxReplicas < 2147483647 }}"
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: "{{ cluster }}-{{ item.groupName }}-worker"}
    spec:
      scaleTargetRef: {kind: Deployment, name: "{{ cluster }}-{{ item.groupName }}-worker"}
      minReplicas: "{{ (item.minReplicas or 1) * (item.numOfHosts or 1) }}"
      maxReplicas: "{{ item.maxReplicas * (item.numOfHosts or 1) }}"
