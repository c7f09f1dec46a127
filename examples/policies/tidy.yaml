# A first policy: clear what has died, and replace what is stuck.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: tidy
spec:
  scope:
    excludeNamespaces: ["kube-*"]
  rules:
    - name: evicted
      status: [Evicted, OutOfcpu, OutOfmemory]
      for: 5m
    - name: finished
      phases: [Succeeded, Failed]
      for: 1h
    - name: stuck
      status: [Pending]
      for: 5m
