apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  repair: {conditions: [{type: KernelDeadlock, status: "True", for: 10m}]}
  drain: {timeout: 1h}
  provider: {deleteNode: {}}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: freeze}
spec:
  target: Pods
  limits: [{max: 0, from: "2027-03-03T10:30:01Z", until: "2027-03-04T00:00:00Z"}]
--- # The cluster
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: sick, uid: sick, creationTimestamp: "2027-03-01T00:00:00Z", labels: {pool: general, node.kubernetes.io/exclude-from-external-load-balancers: sexton}}
  spec: {taints: [{key: sexton.dev/leaving, effect: NoSchedule}]}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}, {type: KernelDeadlock, status: "True", lastTransitionTime: "2027-03-03T10:00:00Z"}]
- apiVersion: v1
  kind: Node
  metadata: {name: well, uid: well, creationTimestamp: "2027-03-01T00:00:00Z", labels: {pool: general}}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Pod
  metadata:
    {name: web-1, namespace: shop, uid: web-1, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: web},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}
  spec: {nodeName: sick, containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: sexton-node-ledger, namespace: sexton-system}
  data:
    ledger.json: |
      {"version": 1, "retirements": [{
        "node": "sick", "uid": "sick", "policy": "general", "reason": "Unhealthy", "provider": "deleteNode",
        "stage": "Evicting", "began": "2027-03-03T10:30:00Z", "since": "2027-03-03T10:30:06Z",
        "evicting": "2027-03-03T10:30:06Z", "renewed": "2027-03-03T11:59:55Z",
        "fromFile": true, "revision": "1", "holder": "1", "slotTimeoutSeconds": 3600}]}
