# The tutorial's first policy.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: tidy}
spec:
  scope: {namespaces: [shop]}
  rules:
    - {name: evicted, status: [Evicted]}
    - {name: finished, phases: [Succeeded], for: 1h}
    - {name: unready, unreadyFor: 0s}
