# A policy, and a freeze that holds it back.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: recycle
spec:
  scope:
    ownerKinds: [Deployment]
  rules:
    - {name: old, olderThan: 5m}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata:
  name: holidays
spec:
  target: Pods
  limits:
    - {max: 0, until: "2026-12-27T00:00:00Z"}
