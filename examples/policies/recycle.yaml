# Recycle a leaking service daily, a replica at a time and within its PodDisruptionBudget,
# during office hours in Berlin.
apiVersion: sexton.dev/v1alpha1
kind: PodPolicy
metadata:
  name: recycle
  namespace: shop
spec:
  scope:
    selector:
      matchLabels: {app: checkout}
  rules:
    - {name: leaky, olderThan: 1d}
  order: [DeletionCost, OldestFirst]
  schedule: "*/5 9-16 * * mon-fri"
  timeZone: Europe/Berlin
  notifyBefore: 1h
