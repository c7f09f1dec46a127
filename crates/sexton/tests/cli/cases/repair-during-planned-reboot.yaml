apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  repair: {conditions: [{type: Ready, status: Unknown, for: 10m}]}
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
  annotations:
    machineconfiguration.openshift.io/state: Working
    machineconfiguration.openshift.io/currentConfig: worker-1
    machineconfiguration.openshift.io/desiredConfig: worker-2
spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: Unknown, lastTransitionTime: "2027-03-03T11:48:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
