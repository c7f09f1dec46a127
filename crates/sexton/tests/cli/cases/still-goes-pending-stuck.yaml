apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: tidy}
spec:
  rules: [{name: stuck, status: [Pending], for: 5m}]
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  uid: node-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: base, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  uid: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: base, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: orders, namespace: shop, uid: orders}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-1
  namespace: shop
  uid: orders-1
  creationTimestamp: "2027-03-03T11:53:00Z"
  labels: {app: orders}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: orders, uid: orders, controller: true}]
spec:
  nodeName: node-a
  initContainers: [{name: migrate}]
  containers: [{name: main, resources: {requests: {cpu: 500m}}}]
status:
  phase: Pending
  startTime: "2027-03-03T11:53:00Z"
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2027-03-03T11:53:00Z"}
    - {type: Initialized, status: "False", lastTransitionTime: "2027-03-03T11:53:00Z"}
    - {type: Ready, status: "False", lastTransitionTime: "2027-03-03T11:53:00Z"}
  initContainerStatuses: [{name: migrate, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}}]
  containerStatuses: [{name: main, state: {waiting: {reason: PodInitializing}}}]
