apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: tidy}
spec:
  rules: [{name: evicted, status: [Evicted], for: 5m}]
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
metadata: {name: wiki, namespace: shop, uid: wiki}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: wiki-1
  namespace: shop
  uid: wiki-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: wiki}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: wiki, uid: wiki, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: db, mountPath: /data}]}]
  volumes: [{name: db, emptyDir: {}}]
status:
  phase: Failed
  reason: Evicted
  conditions: [{type: Ready, status: "False", lastTransitionTime: "2027-03-03T10:00:00Z"}]
