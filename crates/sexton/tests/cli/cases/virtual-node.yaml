apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: all}
spec:
  empty: {after: 0s}
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: virtual-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {kubernetes.io/hostname: virtual-1, kubernetes.io/os: linux, type: virtual-kubelet}
spec: {taints: [{key: virtual-kubelet.io/provider, value: cloud, effect: NoSchedule}]}
status: {allocatable: {cpu: "10000", memory: 4Ti, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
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
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
