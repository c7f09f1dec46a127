# A tenth of each workload at once, and twenty pods an hour in all.
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata:
  name: per-workload
spec:
  target: Pods
  groupBy: Workload
  limits:
    - max: "10%"
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata:
  name: twenty-an-hour
spec:
  target: Pods
  limits:
    - {max: 20, per: 1h}
---
# A freeze over the holidays.
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata:
  name: holidays
spec:
  target: Pods
  scope:
    namespaces: [shop]
  limits:
    - {max: 0, from: "2026-12-24T00:00:00Z", until: "2026-12-27T00:00:00Z"}
---
# The databases are touched only at night, and zone by zone.
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata:
  name: databases
spec:
  target: Pods
  scope:
    ownerKinds: [StatefulSet]
  groupBy: {label: topology.kubernetes.io/zone}
  oneGroupAtATime: true
  limits:
    - max: 2
  onlyDuring:
    - {schedule: "0 22 * * mon-thu", duration: 8h, timeZone: Europe/Berlin}
