# A case starts with the pods that it makes: name, cores and memory.
---
# prometheus-k8s-0 1.11 2098Mi
# prometheus-k8s-shard-1-0 1.11 2098Mi
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: k8s}
spec:
  shards: 2
  resources: {limits: {cpu: 1, memory: 2Gi}}
  thanos: {resources: {requests: {cpu: 100m}}}
  storage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 10Gi}}}}}
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, additionalLabelSelectors: OnShard}
---
# alertmanager-main-0 0.005 250Mi
# thanos-ruler-rules-0 0.01 1074Mi
apiVersion: monitoring.coreos.com/v1
kind: Alertmanager
metadata: {name: main}
spec:
  containers: [{name: config-reloader, resources: {requests: {cpu: 5m}}}]
  initContainers: [{name: init-config-reloader, resources: {requests: {cpu: 5m}}}]
---
{apiVersion: monitoring.coreos.com/v1, kind: ThanosRuler, metadata: {name: rules}, spec: {resources: {requests: {memory: 1Gi}}}}
---
# bus-control-2 1 0Mi
# bus-broker-0 2 4096Mi
# bus-broker-1 2 4096Mi
# bus-entity-operator-0 0.2 0Mi
# bus-kafka-exporter-0 0 0Mi
# sink-connect-0 0 1024Mi
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: control, labels: {strimzi.io/cluster: bus}}
spec: {replicas: 1, roles: [controller], resources: {requests: {cpu: 1}}, storage: {type: ephemeral}}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: broker, labels: {strimzi.io/cluster: bus}}
spec:
  replicas: 2
  roles: [broker]
  resources: {requests: {cpu: 2, memory: 4Gi}}
  storage: {type: jbod, volumes: [{id: 0, type: persistent-claim, size: 100Gi}]}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata: {name: bus}
spec:
  kafka: {rack: {topologyKey: topology.kubernetes.io/zone}}
  entityOperator: {topicOperator: {resources: {requests: {cpu: 200m}}}, userOperator: {}}
  kafkaExporter: {}
---
{apiVersion: kafka.strimzi.io/v1, kind: KafkaConnect, metadata: {name: sink}, spec: {replicas: 1, resources: {limits: {memory: 1Gi}}}}
---
# old-zookeeper-0 0.5 0Mi
# old-kafka-0 1 0Mi
apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: old}
spec:
  kafka: {replicas: 1, resources: {requests: {cpu: 1}}, storage: {type: persistent-claim, size: 1Gi}}
  zookeeper: {replicas: 1, resources: {requests: {cpu: 500m}}, storage: {type: ephemeral}}
---
# acid-0 2.1 200Mi
# acid-pooler-0 0.5 100Mi
# acid-pooler-1 0.5 100Mi
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata: {name: acid}
spec:
  numberOfInstances: 1
  volume: {size: 1Gi}
  resources: {requests: {cpu: 2}}
  sidecars: [{name: exporter, image: exporter}]
  enableConnectionPooler: true
---
# logs-es-master-0 0.1 2048Mi
# logs-es-data-0 2 8192Mi
# logs-kb-0 0.1 2048Mi
apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: logs}
spec:
  version: 9.1.0
  nodeSets:
  - {name: master, count: 1, config: {node.roles: [master]}}
  - name: data
    count: 1
    zoneAwareness: {}
    podTemplate: {spec: {containers: [{name: elasticsearch, resources: {limits: {cpu: 2, memory: 8Gi}}}]}}
---
{apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, metadata: {name: logs}, spec: {version: 9.1.0, count: 1}}
---
# mail-server-0 1 2048Mi
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: mail}
---
# hello-00001-deployment-0 0.225 0Mi
# hello-00001-deployment-1 0.225 0Mi
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: hello}
spec:
  template:
    metadata: {annotations: {autoscaling.knative.dev/min-scale: "2", autoscaling.knative.dev/max-scale: "5"}}
    spec: {containers: [{image: hello, resources: {requests: {cpu: 200m}}}]}
---
# shop-0 0.5 0Mi
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: shop}
spec:
  replicas: 1
  selector: {app: shop}
  triggers: [{type: ConfigChange}, {type: ImageChange, imageChangeParams: {containerNames: [shop]}}]
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: " ", resources: {requests: {cpu: 500m}}}]}
---
# desktop-0 0.405 8553Mi
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: desktop}
spec: {runStrategy: Always, instancetype: {name: large}, template: {spec: {domain: {devices: {}}}}}
---
apiVersion: instancetype.kubevirt.io/v1beta1
kind: VirtualMachineClusterInstancetype
metadata: {name: large}
spec: {cpu: {guest: 4}, memory: {guest: 8Gi}}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: halted}, spec: {running: False}}
---
# etl-driver-0 1 1408Mi
# etl-exec-0 2 5734Mi
# etl-exec-1 2 5734Mi
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: etl}
spec: {type: Python, driver: {memoryOverhead: "384"}, executor: {instances: 2, cores: 2, memory: 4g}}
---
# clicks-0 1 2048Mi
# clicks-taskmanager-0 0.5 4096Mi
# clicks-taskmanager-1 0.5 4096Mi
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata: {name: clicks}
spec:
  flinkConfiguration: {taskmanager.numberOfTaskSlots: "2"}
  jobManager: {resource: {memory: 2048m}}
  taskManager: {resource: {cpu: 0.5, memory: 4Gi}}
  job: {parallelism: 3}
---
# ray-head-0 1.5 512Mi
# ray-cpu-worker-0 2 256Mi
# ray-cpu-worker-1 2 256Mi
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec: {template: {spec: {containers: [{name: head, image: ray, resources: {limits: {cpu: 1}}}]}}}
  workerGroupSpecs:
  - groupName: cpu
    replicas: 5
    maxReplicas: 1
    numOfHosts: 2
    template: {spec: {containers: [{name: worker, image: worker, resources: {limits: {cpu: 2}}}]}}
---
# set-work-0-0 0 0Mi
# set-work-1-0 0 0Mi
# serve-0 0 0Mi
# serve-0-1 0 0Mi
# mpi-work-0 0 0Mi
# torch-master-0 0 0Mi
# torch-worker-0 0 0Mi
# torch-worker-1 0 0Mi
# tune-node-0-0 1 0Mi
# tune-node-0-1 1 0Mi
apiVersion: v1
kind: List
items:
- apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  metadata: {name: set}
  spec:
    replicatedJobs:
    - {name: work, replicas: 2, template: {spec: {template: &pod {spec: {containers: [{name: node, image: app}]}}}}}
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: serve}
  spec: {leaderWorkerTemplate: {size: 2, workerTemplate: *pod}}
- apiVersion: batch.volcano.sh/v1alpha1
  kind: Job
  metadata: {name: mpi}
  spec: {schedulerName: volcano, tasks: [{name: work, replicas: 1, template: *pod}]}
- apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  metadata: {name: torch}
  spec: {pytorchReplicaSpecs: {Master: {template: *pod}, Worker: {replicas: 2, template: *pod}}}
- apiVersion: trainer.kubeflow.org/v1alpha1
  kind: TrainJob
  metadata: {name: tune}
  spec: {runtimeRef: {name: torch}, trainer: {numNodes: 2, resourcesPerNode: {requests: {cpu: 1}}}}
- apiVersion: trainer.kubeflow.org/v1alpha1
  kind: ClusterTrainingRuntime
  metadata: {name: torch}
  spec:
    template:
      spec:
        replicatedJobs:
        - name: node
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec: {template: *pod}
