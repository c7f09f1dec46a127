# Keeps one node group of EKS up to date, and no larger than it needs to be.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: eks-general}
spec:
  dryRun: true
  selector: {matchLabels: {eks.amazonaws.com/nodegroup: general}}
  drift: {provider: true}
  empty: {after: 5m}
  underutilized: {after: 15m}
  launch: {}
  provider: {aws: {region: eu-west-1}}
