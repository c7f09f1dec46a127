apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: recycle}
spec:
  rules: [{name: old, olderThan: 1d}]
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: one-at-a-time}
spec:
  target: Pods
  limits: [{max: 1}]
--- # The cluster
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata:
    {name: api-1, namespace: shop, uid: api-1, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: api}, deletionTimestamp: "2027-03-03T12:00:20Z",
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, uid: api, controller: true}]}
  spec: {containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    {name: api-2, namespace: shop, uid: api-2, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: api},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, uid: api, controller: true}]}
  spec: {containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    {name: web-1, namespace: shop, uid: web-1, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: web},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}
  spec: {containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    {name: web-2, namespace: shop, uid: web-2, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: web},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}
  spec: {containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: sexton-ledger, namespace: sexton-system}
  data:
    ledger.json: |
      {"version": 1, "slots": [{
        "uid": "api-1", "name": "api-1", "resourceVersion": "1", "policy": "recycle", "action": "Evict",
        "workload": {"namespace": "shop", "kind": "ReplicaSet", "name": "api"}, "wasReady": true, "readyBefore": 2,
        "reserved": "2027-03-03T11:59:50Z", "timesOut": "2027-03-03T12:14:50Z"}]}
