apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  underutilized: {after: 0s, below: 50%}
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
status: {allocatable: {cpu: "2", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: base, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-a
  namespace: monitoring
  uid: logs-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: 1100m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  uid: web-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
