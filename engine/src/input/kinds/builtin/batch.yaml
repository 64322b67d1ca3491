# Batch kinds, each after its controller's source. A job that waits in a queue of Kueue is demand.

- group: jobset.x-k8s.io
  kind: JobSet
  let:
    # A TrainJob speaks for the JobSet that it has made.
    runs: >-
      {{ (not spec.suspend or metadata.labels['kueue.x-k8s.io/queue-name']) and owner != 'TrainJob'
      and not (metadata.uid and status.terminalState) }}
    isGang: false
    replicated: "{{ spec.replicatedJobs }}"
    trainer: {}
  groups: &jobs
  - $each: "{{ replicated if runs }}"
    $let:
      job: "{{ item }}"
      exclusive: >-
        {{ item.template.metadata.annotations['alpha.jobset.sigs.k8s.io/exclusive-topology']
        or metadata.annotations['alpha.jobset.sigs.k8s.io/exclusive-topology'] }}
      trains: "{{ trainer and item.template.metadata.labels['trainer.kubeflow.org/trainjob-ancestor-step'] == 'trainer' }}"
    $value:
    - $each: "{{ range(job.replicas | default(1) | int) }}"
      name: "{{ name }}-{{ job.name }}-{{ item }}"
      kind: Job
      wholeTemplate: true
      replicas: "{{ trainer.nodes if trains else job.template.spec.parallelism }}"
      completions: "{{ trainer.nodes if trains else job.template.spec.completions }}"
      backoffLimit: "{{ job.template.spec.backoffLimit }}"
      selector:
        jobset.sigs.k8s.io/jobset-name: "{{ name }}"
        jobset.sigs.k8s.io/replicatedjob-name: "{{ job.name }}"
        jobset.sigs.k8s.io/job-index: "{{ item }}"
      gang: {part: "{{ job.name }}", always: "{{ isGang }}"}
      template:
      - "{{ job.template.spec.template }}"
      - $if: "{{ exclusive }}"
        $let:
          own: "{{ job.template.spec.template.spec }}"
          key: "{{ namespace }}.{{ name }}-{{ job.name }}-{{ item }}"
          rank: "{{ job.template.spec.template.spec.priorityClassName or 'none' }}"
        metadata: {labels: {jobset.sigs.k8s.io/job-key: "{{ key[-63:] | trim('-.') }}", jobset.sigs.k8s.io/priority: "{{ rank }}"}}
        spec:
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - "{{ own.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution }}"
              - topologyKey: "{{ exclusive }}"
                labelSelector: {matchLabels: {jobset.sigs.k8s.io/job-key: "{{ key[-63:] | trim('-.') }}"}}
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - "{{ own.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution }}"
              - topologyKey: "{{ exclusive }}"
                namespaceSelector: {}
                labelSelector:
                  matchLabels: {jobset.sigs.k8s.io/priority: "{{ rank }}"}
                  matchExpressions:
                  - {key: jobset.sigs.k8s.io/job-key, operator: NotIn, values: ["{{ key[-63:] | trim('-.') }}"]}
      - {$if: "{{ trains }}", spec: {containers: ["{{ trainer.container }}"]}}

- group: trainer.kubeflow.org
  kind: TrainJob
  related:
    runtime: {kind: "{{ spec.runtimeRef.kind or 'ClusterTrainingRuntime' }}", name: "{{ spec.runtimeRef.name }}"}
  let:
    ended: "{{ metadata.uid and status.conditions | selectattr('type', 'in', ['Complete', 'Failed']) | list }}"
    runs: "{{ (not spec.suspend or metadata.labels['kueue.x-k8s.io/queue-name']) and not ended }}"
    isGang: "{{ runtime.spec.podGroupPolicy is defined }}"
    replicated: "{{ runtime.spec.template.spec.replicatedJobs }}"
    trainer:
      nodes: "{{ spec.trainer.numNodes or runtime.spec.mlPolicy.numNodes or 1 }}"
      container: {name: node, image: "{{ spec.trainer.image }}", resources: "{{ spec.trainer.resourcesPerNode }}"}
  groups: *jobs
  warnings:
  - $if: "{{ runs and not runtime }}"
    $value: "the input lacks its runtime {{ spec.runtimeRef.name }}, so its pods are not counted"
  - $if: "{{ runs and (spec.runtimePatches or spec.podTemplateOverrides or runtime.spec.mlPolicy.mpi) }}"
    $value: its patches to the runtime, and what MPI changes, are not applied

- {group: trainer.kubeflow.org, kind: TrainingRuntime}
- {group: trainer.kubeflow.org, kind: ClusterTrainingRuntime, scope: Cluster}

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  let:
    pods: "{{ spec.leaderWorkerTemplate }}"
    workers: "{{ (pods.size or 1) - 1 }}"
    # With LeaderReady no worker exists until its leader runs.
    minimum: "{{ 1 if spec.startupPolicy == 'LeaderReady' else workers + 1 }}"
  groups:
  - name: "{{ name }}"
    kind: StatefulSet
    wholeTemplate: true
    replicas: "{{ spec.replicas }}"
    podManagementPolicy: Parallel
    selector: {leaderworkerset.sigs.k8s.io/name: "{{ name }}", leaderworkerset.sigs.k8s.io/worker-index: 0}
    gang: {perOrdinal: true, minimum: "{{ minimum }}", part: "{{ 'leader' if pods.leaderTemplate else 'worker' }}"}
    template: "{{ pods.leaderTemplate or pods.workerTemplate }}"
    volumeClaimTemplates: "{{ pods.volumeClaimTemplates }}"
  - $each: "{{ range(spec.replicas | default(1) | int) if workers }}"
    name: "{{ name }}-{{ item }}"
    kind: StatefulSet
    wholeTemplate: true
    replicas: "{{ workers }}"
    ordinals: {start: 1}
    podManagementPolicy: Parallel
    selector: {leaderworkerset.sigs.k8s.io/name: "{{ name }}", leaderworkerset.sigs.k8s.io/group-index: "{{ item }}"}
    gang: {name: "{{ name }}-{{ item }}", minimum: "{{ minimum }}", part: worker}
    template: "{{ pods.workerTemplate }}"
    volumeClaimTemplates: "{{ pods.volumeClaimTemplates }}"
  warnings:
  - $if: "{{ metadata.annotations['leaderworkerset.sigs.k8s.io/exclusive-topology'] }}"
    $value: its groups are not given a domain each, as its exclusive topology asks

- group: batch.volcano.sh
  kind: Job
  let:
    runs: "{{ not (metadata.uid and status.state.phase in ['Completed', 'Failed', 'Terminated', 'Aborted']) }}"
    minimums:
    - $each: "{{ spec.tasks }}"
      $value: >-
        {{ item.minAvailable | default((item.partitionPolicy.minPartitions or 0) * (item.partitionPolicy.partitionSize or 0)
        or item.replicas or 0) | int }}
    ofTasks: "{{ minimums | sum }}"
  groups:
  - $each: "{{ spec.tasks if runs }}"
    $let:
      task: "{{ item.name or 'default' ~ index }}"
      own: "{{ item.template }}"
      split: "{{ item.partitionPolicy }}"
      size: "{{ item.partitionPolicy.partitionSize or item.replicas or 0 }}"
    $value:
    - $each: "{{ range(split.totalPartitions | default(1) | int) }}"
      name: "{{ name }}-{{ task }}{{ '-' ~ item if split else '' }}"
      like: Job
      wholeTemplate: true
      replicas: "{{ size }}"
      completions: "{{ size }}"
      selector:
        volcano.sh/job-name: "{{ name }}"
        volcano.sh/task-spec: "{{ task }}"
        volcano.sh/partition-id: "{{ item | string if split }}"
      template:
      - spec: {priorityClassName: "{{ spec.priorityClassName }}"}
      - "{{ own }}"
      - metadata: {annotations: {scheduling.k8s.io/group-name: "{{ name }}"}}
        spec: {schedulerName: "{{ own.spec.schedulerName or spec.schedulerName or 'volcano' }}"}
  objects:
  - $if: "{{ runs }}"
    apiVersion: scheduling.volcano.sh/v1beta1
    kind: PodGroup
    metadata: {name: "{{ name }}"}
    spec:
      minMember: "{{ spec.minAvailable or ofTasks }}"
      networkTopology: "{{ spec.networkTopology }}"
      subGroups:
      - $each: "{{ spec.tasks if ofTasks <= (spec.minAvailable or ofTasks) }}"
        name: "{{ item.name or 'default' ~ index }}"
        minMember: "{{ minimums[index] }}"
      subGroupPolicy:
      - $each: "{{ (spec.tasks or []) | selectattr('partitionPolicy') | list }}"
        labelSelector: {matchLabels: {volcano.sh/task-spec: "{{ item.name }}"}}
        matchLabelKeys: [volcano.sh/partition-id]
        subGroupSize: "{{ item.partitionPolicy.partitionSize }}"
        minSubGroups: "{{ item.partitionPolicy.minPartitions }}"
        networkTopology: "{{ item.partitionPolicy.networkTopology }}"

- group: kubeflow.org
  kind: [PyTorchJob, TFJob, MPIJob, XGBoostJob, PaddleJob, JAXJob]
  let:
    roles: >-
      {{ spec.pytorchReplicaSpecs or spec.tfReplicaSpecs or spec.mpiReplicaSpecs or spec.xgbReplicaSpecs
      or spec.paddleReplicaSpecs or spec.jaxReplicaSpecs }}
    ended: "{{ metadata.uid and status.conditions | selectattr('type', 'in', ['Succeeded', 'Failed']) | list }}"
    runs: "{{ (not spec.runPolicy.suspend or metadata.labels['kueue.x-k8s.io/queue-name']) and not ended }}"
  groups:
  - $each: "{{ roles | list if runs }}"
    name: "{{ name }}-{{ item | lower }}"
    # MPI's launcher is a real Job of this name.
    kind: Job
    wholeTemplate: true
    replicas: "{{ roles[item].replicas | default(1) }}"
    completions: "{{ roles[item].replicas | default(1) }}"
    selector:
      training.kubeflow.org/job-name: "{{ name }}"
      "training.kubeflow.org/{{ 'job-role' if kind == 'MPIJob' and apiVersion != 'kubeflow.org/v1' else 'replica-type' }}": >-
        {{ item | lower }}
    gang: {part: "{{ item | lower }}", minimum: "{{ spec.runPolicy.schedulingPolicy.minAvailable }}"}
    template: "{{ roles[item].template }}"
  warnings:
  - $if: "{{ runs and spec.runPolicy.schedulingPolicy and not metadata.labels['kueue.x-k8s.io/queue-name'] and not ganged }}"
    $value: its schedulingPolicy counts only with --gang, since its operator may have no gang scheduler
