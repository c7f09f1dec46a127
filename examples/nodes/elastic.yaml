# Launches nodes for pods that fit nowhere, starts each successor first, and gives back what is not needed.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: elastic}
spec:
  selector: {matchLabels: {pool: elastic}}
  launch: {limits: {cpu: 200}}
  expireAfter: 30d
  empty: {after: 5m}
  underutilized: {after: 15m}
  provider: {clusterAPI: {}}
