apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  expireAfter: 30d
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  creationTimestamp: "2027-01-10T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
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
  name: web-1
  namespace: shop
  uid: web-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: "1"}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  namespace: shop
  uid: web-2
  creationTimestamp: "2027-02-15T08:00:00Z"
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: "1"}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: headroom-1
  namespace: spare
  uid: headroom-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: headroom, uid: headroom, controller: true}]
spec:
  nodeName: node-b
  priority: -1
  priorityClassName: headroom
  terminationGracePeriodSeconds: 0
  containers: [{name: main, resources: {requests: {cpu: "3"}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
