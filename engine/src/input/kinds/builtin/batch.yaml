# Batch kinds, each after its controller's source. Their pods are counted, and placed one by one.

- group: jobset.x-k8s.io
  kind: JobSet
  let:
    # A TrainJob speaks for the JobSet that it has made.
    runs: "{{ not spec.suspend and owner != 'TrainJob' and not (metadata.uid and status.terminalState) }}"
    replicated: "{{ spec.replicatedJobs }}"
    trainer: {}
  groups: &jobs
  - $each: "{{ replicated if runs }}"
    $let:
      job: "{{ item }}"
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
      template:
      - "{{ job.template.spec.template }}"
      - {$if: "{{ trains }}", spec: {containers: ["{{ trainer.container }}"]}}
  warnings:
  - $if: "{{ runs and metadata.annotations['alpha.jobset.sigs.k8s.io/exclusive-topology'] }}"
    $value: its Jobs are not given a domain each, as its exclusive topology asks
  - $if: "{{ spec.suspend and metadata.labels['kueue.x-k8s.io/queue-name'] }}"
    $value: &queued it waits in a queue of Kueue, so its pods are not counted

- group: trainer.kubeflow.org
  kind: TrainJob
  related:
    runtime: {kind: "{{ spec.runtimeRef.kind or 'ClusterTrainingRuntime' }}", name: "{{ spec.runtimeRef.name }}"}
  let:
    ended: "{{ metadata.uid and status.conditions | selectattr('type', 'in', ['Complete', 'Failed']) | list }}"
    runs: "{{ not spec.suspend and not ended }}"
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
  - {$if: "{{ runs and runtime.spec.podGroupPolicy }}", $value: &gang "its pods are placed one by one, and not as a gang"}
  - {$if: "{{ spec.suspend and metadata.labels['kueue.x-k8s.io/queue-name'] }}", $value: *queued}

- {group: trainer.kubeflow.org, kind: TrainingRuntime}
- {group: trainer.kubeflow.org, kind: ClusterTrainingRuntime, scope: Cluster}

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  let:
    pods: "{{ spec.leaderWorkerTemplate }}"
    workers: "{{ (pods.size or 1) - 1 }}"
  groups:
  - name: "{{ name }}"
    kind: StatefulSet
    wholeTemplate: true
    replicas: "{{ spec.replicas }}"
    podManagementPolicy: Parallel
    selector: {leaderworkerset.sigs.k8s.io/name: "{{ name }}", leaderworkerset.sigs.k8s.io/worker-index: 0}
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
    template: "{{ pods.workerTemplate }}"
    volumeClaimTemplates: "{{ pods.volumeClaimTemplates }}"
  warnings:
  - $if: "{{ metadata.annotations['leaderworkerset.sigs.k8s.io/exclusive-topology'] }}"
    $value: its groups are not given a domain each, as its exclusive topology asks

- group: batch.volcano.sh
  kind: Job
  let:
    runs: "{{ not (metadata.uid and status.state.phase in ['Completed', 'Failed', 'Terminated', 'Aborted']) }}"
  groups:
  - $each: "{{ spec.tasks if runs }}"
    $let:
      task: "{{ item.name or 'default' ~ index }}"
      scheduler: "{{ item.template.spec.schedulerName or spec.schedulerName or 'volcano' }}"
    name: "{{ name }}-{{ task }}"
    like: Job
    wholeTemplate: true
    replicas: "{{ item.replicas or 0 }}"
    completions: "{{ item.replicas or 0 }}"
    selector: {volcano.sh/job-name: "{{ name }}", volcano.sh/task-spec: "{{ task }}"}
    template:
    - spec: {priorityClassName: "{{ spec.priorityClassName }}"}
    - "{{ item.template }}"
    - spec: {schedulerName: "{{ 'default-scheduler' if scheduler == 'volcano' else scheduler }}"}
  warnings:
  - {$if: "{{ runs }}", $value: "its pods are placed one by one as kube-scheduler would, and not as a gang"}

- group: kubeflow.org
  kind: [PyTorchJob, TFJob, MPIJob, XGBoostJob, PaddleJob, JAXJob]
  let:
    roles: >-
      {{ spec.pytorchReplicaSpecs or spec.tfReplicaSpecs or spec.mpiReplicaSpecs or spec.xgbReplicaSpecs
      or spec.paddleReplicaSpecs or spec.jaxReplicaSpecs }}
    ended: "{{ metadata.uid and status.conditions | selectattr('type', 'in', ['Succeeded', 'Failed']) | list }}"
    runs: "{{ not spec.runPolicy.suspend and not ended }}"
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
    template: "{{ roles[item].template }}"
  warnings:
  - {$if: "{{ runs and spec.runPolicy.schedulingPolicy }}", $value: *gang}
  - {$if: "{{ spec.runPolicy.suspend and metadata.labels['kueue.x-k8s.io/queue-name'] }}", $value: *queued}
