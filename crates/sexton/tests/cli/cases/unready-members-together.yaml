apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: unhealthy}
spec:
  rules: [{name: unready, phases: [Running], unreadyFor: 30m}]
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
kind: StatefulSet
metadata: {name: store, namespace: shop, uid: store}
spec: {replicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: store-0
  namespace: shop
  uid: store-0
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: store}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: store, uid: store, controller: true}]
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "False", lastTransitionTime: "2027-03-03T11:25:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: store-1
  namespace: shop
  uid: store-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: store}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: store, uid: store, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "False", lastTransitionTime: "2027-03-03T11:25:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: store-2
  namespace: shop
  uid: store-2
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: store}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: store, uid: store, controller: true}]
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "False", lastTransitionTime: "2027-03-03T11:25:00Z"}]}
