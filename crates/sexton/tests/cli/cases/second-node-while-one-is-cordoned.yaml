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
  labels: {pool: burst, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
  annotations: {weave.works/kured-reboot-in-progress: "2027-03-03T11:57:00Z"}
spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-c, kubernetes.io/os: linux}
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
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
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
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-3
  namespace: shop
  uid: web-3
  creationTimestamp: "2027-02-15T08:00:00Z"
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]
spec: {nodeName: node-c, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
