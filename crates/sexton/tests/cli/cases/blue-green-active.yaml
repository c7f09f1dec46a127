apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: recycle}
spec:
  rules: [{name: old, olderThan: 7d}]
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: base, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: checkout, namespace: shop, uid: checkout}
spec: {replicas: 1, strategy: {blueGreen: {activeService: checkout}}}
status: {blueGreen: {activeSelector: blue, previewSelector: green}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: checkout-blue
  namespace: shop
  uid: checkout-blue
  labels: {app: checkout, rollouts-pod-template-hash: blue}
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: checkout, uid: checkout, controller: true}]
spec: {replicas: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: checkout-green
  namespace: shop
  uid: checkout-green
  labels: {app: checkout, rollouts-pod-template-hash: green}
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: checkout, uid: checkout, controller: true}]
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: checkout-blue-1
  namespace: shop
  uid: checkout-blue-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: checkout, rollouts-pod-template-hash: blue}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-blue, uid: checkout-blue, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: checkout-green-1
  namespace: shop
  uid: checkout-green-1
  creationTimestamp: "2027-03-03T11:00:00Z"
  labels: {app: checkout, rollouts-pod-template-hash: green}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-green, uid: checkout-green, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
