group: example.com
kind: Cache
groups:
- $each: "{{ spec.shards }}"
  name: "{{ name }}-{{ item.name }}"
  kind: StatefulSet
  replicas: "{{ item.size }}"
  selector: {cache: "{{ name }}", shard: "{{ item.name }}"}
  defaults:
    spec:
      containers: [{name: exporter, resources: {requests: {cpu: 50m, memory: 64Mi}}}]
  template:
    spec:
      nodeSelector: "{{ spec.nodeSelector }}"
      containers: [{name: cache, resources: "{{ spec.resources }}"}]
  volumeClaimTemplates:
  - $if: "{{ spec.disk }}"
    metadata: {name: data}
    spec: {resources: {requests: {storage: "{{ spec.disk }}"}}}
  restartOn: "{{ spec.version }}"
