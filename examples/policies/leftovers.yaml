# Clear what evictions, rejections and node shutdowns leave behind, an hour after it died.
# The two newest of each workload stay, for debugging. Jobs' pods are not leftovers.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: leftovers
spec:
  scope:
    ownerKinds: [ReplicaSet, ReplicationController]
  rules:
    - name: dead
      phases: [Succeeded, Failed]
      for: 1h
  keepNewest: 2
