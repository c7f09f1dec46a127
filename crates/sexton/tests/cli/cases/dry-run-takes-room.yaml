apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  expireAfter: 30d
  provider: {deleteNode: {}}
---
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: trial}
spec:
  dryRun: true
  selector: {matchLabels: {pool: other}}
  repair: {conditions: [{type: KernelDeadlock, status: "True", for: 10m}]}
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: old, uid: old, creationTimestamp: "2027-01-01T00:00:00Z", labels: {pool: general}}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata: {name: spare, uid: spare, creationTimestamp: "2027-03-01T00:00:00Z", labels: {pool: other}}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}, {type: KernelDeadlock, status: "True", lastTransitionTime: "2027-03-03T09:00:00Z"}]
- apiVersion: v1
  kind: Pod
  metadata:
    {name: web-1, namespace: shop, uid: web-1, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: web},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}
  spec: {nodeName: old, containers: [{name: app, resources: {requests: {cpu: "1"}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
