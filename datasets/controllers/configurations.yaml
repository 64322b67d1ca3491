# Profiles that kube-scheduler is asked to start with.
unknown-field: {schedulerNam: x}
unknown-plugin: {plugins: {filter: {enabled: [{name: NoSuchPlugin}]}}}
unknown-plugin-disabled: {plugins: {filter: {disabled: [{name: NoSuchPlugin}]}}}
wrong-point: {plugins: {filter: {enabled: [{name: ImageLocality}]}}}
listed-twice: {plugins: {score: {enabled: [{name: ImageLocality}, {name: ImageLocality}]}}}
no-queue-sort: {plugins: {multiPoint: {disabled: [{name: PrioritySort}]}}}
no-binder: {plugins: {bind: {disabled: [{name: "*"}]}}}
no-scores: {plugins: {score: {disabled: [{name: "*"}]}}}
preemption-before-queue: {plugins: {preEnqueue: {enabled: [{name: DefaultPreemption}]}}}
percentage-too-high: {percentageOfNodesToScore: 101}
configured-twice: {pluginConfig: [{name: InterPodAffinity, args: {}}, {name: InterPodAffinity, args: {}}]}
arguments-of-no-plugin: {pluginConfig: [{name: NoSuchPlugin, args: {a: 1}}]}
unknown-argument: {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategies: {}}}]}
hard-weight-too-high: {pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 101}}]}
hard-weight-zero: {pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 0}}]}
soft-weight: {pluginConfig: [{name: InterPodAffinity, args: {softPodAffinityWeight: 2}}]}
strategy-without-type: {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {resources: [{name: cpu}]}}}]}
unknown-strategy: {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: Tightest}}}]}
resource-weight-too-high:
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: cpu, weight: 101}]}}}]
falling-shape:
  pluginConfig:
    - name: NodeResourcesFit
      args:
        scoringStrategy:
          type: RequestedToCapacityRatio
          requestedToCapacityRatio: {shape: [{utilization: 50, score: 1}, {utilization: 10, score: 2}]}
group-with-slash: {pluginConfig: [{name: NodeResourcesFit, args: {ignoredResourceGroups: [example.com/gpu]}}]}
balanced-weight: {pluginConfig: [{name: NodeResourcesBalancedAllocation, args: {resources: [{name: cpu, weight: 2}]}}]}
system-with-constraints:
  pluginConfig:
    - {name: PodTopologySpread, args: {defaultConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]}}
list-without-constraints: {pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]}
no-candidates: {pluginConfig: [{name: DefaultPreemption, args: {minCandidateNodesPercentage: 0, minCandidateNodesAbsolute: 0}}]}
volume-shape: {pluginConfig: [{name: VolumeBinding, args: {shape: [{utilization: 0, score: 1}]}}]}
