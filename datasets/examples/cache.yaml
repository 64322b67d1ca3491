apiVersion: example.com/v1
kind: Cache
metadata: {name: sessions}
spec:
  version: "7.4"
  shards: [{name: a, size: 2}, {name: b, size: 1}]
  resources: {requests: {cpu: 250m, memory: 1Gi}}
