# Move the pods that are not where they ask to be, and relieve the nodes that are too full.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: rebalance}
spec:
  rules:
    - name: broken
      misplaced: [NodeAffinity, Taints, AntiAffinity, Spread]
    - name: uneven
      misplaced: [Duplicates]
    - name: hot
      nodeUsage: {above: {cpu: "70%", memory: "80%"}}
