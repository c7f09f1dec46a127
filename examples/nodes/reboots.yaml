# Reboots each node that has been patched, two at a time, on weekday nights.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: metal}
spec:
  selector: {matchLabels: {pool: metal}}
  reboot: {sentinel: true}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: metal}
spec:
  target: Nodes
  scope: {selector: {matchLabels: {pool: metal}}}
  limits: [{max: 2}]
  onlyDuring:
    - {schedule: "0 2 * * mon-thu", duration: 3h, reasons: [RebootRequired]}
