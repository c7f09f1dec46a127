apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: autoscaled}
spec:
  dryRun: true
  selector: {matchLabels: {cloud.google.com/gke-nodepool: general}}
  expireAfter: 14d
  underutilized: {after: 15m}
  provider: {clusterAutoscaler: {}}
