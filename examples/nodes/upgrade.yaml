# Drains old kubelets a zone at a time on weekday nights, and leaves them cordoned for you.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: upgrade}
spec:
  drift: {kubeletVersion: v1.34}
  steer: true
  drain: {timeout: 30m, surge: true}
  provider: {cordon: {}}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: nights}
spec:
  target: Nodes
  groupBy: {label: topology.kubernetes.io/zone}
  oneGroupAtATime: true
  limits: [{max: 2}]
  onlyDuring:
    - {schedule: "0 22 * * mon-thu", duration: 8h, timeZone: Europe/Berlin}
