apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  expireAfter: 30d
  drain: {surge: true}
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
  metadata: {name: new, uid: new, creationTimestamp: "2027-03-01T00:00:00Z", labels: {pool: general}}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    {name: api, namespace: shop, uid: api,
     ownerReferences: [{apiVersion: example.com/v1, kind: Shop, name: main, uid: main, controller: true}]}
  spec: {replicas: 1}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    {name: api-rs, namespace: shop, uid: api-rs,
     ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: api, uid: api, controller: true}]}
  spec: {replicas: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    {name: api-1, namespace: shop, uid: api-1, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: api},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-rs, uid: api-rs, controller: true}]}
  spec: {nodeName: old, containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: api, namespace: shop}
  spec: {minAvailable: 1, selector: {matchLabels: {app: api}}}
  status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
