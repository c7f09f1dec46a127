apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: recycle}
spec:
  scope: {selector: {matchLabels: {app: api}}}
  rules: [{name: old, olderThan: 1d}]
--- # The cluster
apiVersion: v1
kind: List
items:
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
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    {name: worker, namespace: shop, uid: worker,
     ownerReferences: [{apiVersion: example.com/v1, kind: Shop, name: main, uid: main, controller: true}]}
  spec: {replicas: 1}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    {name: worker-rs, namespace: shop, uid: worker-rs,
     ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: worker, uid: worker, controller: true}]}
  spec: {replicas: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    {name: api-1, namespace: shop, uid: api-1, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: api},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-rs, uid: api-rs, controller: true}]}
  spec: {containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    {name: worker-1, namespace: shop, uid: worker-1, creationTimestamp: "2027-03-01T00:00:00Z", labels: {app: worker},
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: worker-rs, uid: worker-rs, controller: true}]}
  spec: {containers: [{name: app}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
