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
apiVersion: v1
kind: Pod
metadata:
  name: grid-head
  namespace: shop
  uid: grid-head
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {ray.io/node-type: head, ray.io/group: headgroup}
  ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: grid, uid: grid, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: grid-worker-1
  namespace: shop
  uid: grid-worker-1
  creationTimestamp: "2027-03-02T08:00:00Z"
  labels: {ray.io/node-type: worker, ray.io/group: small}
  ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: grid, uid: grid, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: grid-worker-2
  namespace: shop
  uid: grid-worker-2
  creationTimestamp: "2027-03-02T08:00:00Z"
  labels: {ray.io/node-type: worker, ray.io/group: small}
  ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: grid, uid: grid, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
