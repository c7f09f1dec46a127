# Keeps a pool young, current, healthy and no larger than it needs to be.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  expireAfter: 30d
  empty: {after: 5m}
  drift: {kubeletVersion: v1.34.3}
  repair:
    conditions:
      - {type: Ready, status: Unknown, for: 30m}
      - {type: Ready, status: "False", for: 30m}
  minNodes: 2
  provider: {clusterAPI: {}}
