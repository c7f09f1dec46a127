# Scratch pods live for a day, or as long as their sexton.dev/ttl annotation asks, up to a week.
# Whatever they are doing or have stored goes with them.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: ttl
spec:
  scope:
    namespaces: ["scratch-*"]
    ownerKinds: [None]
  rules:
    - name: expired
      ttl: {default: 1d, max: 1w}
  allow: [Ownerless, LastReplica, ActiveJob, LocalData]
  notifyBefore: 1h
