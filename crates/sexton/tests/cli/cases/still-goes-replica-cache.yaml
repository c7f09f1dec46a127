apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  underutilized: {after: 0s}
  provider: {webhook: {url: "https://nodes.example/retire"}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  uid: node-a
  creationTimestamp: "2027-01-10T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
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
metadata: {name: thumbs, namespace: shop, uid: thumbs}
spec: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: thumbs-1
  namespace: shop
  uid: thumbs-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: thumbs}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: thumbs, uid: thumbs, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: work, mountPath: /work-area}]}]
  volumes: [{name: work, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: thumbs-2
  namespace: shop
  uid: thumbs-2
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: thumbs}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: thumbs, uid: thumbs, controller: true}]
spec:
  nodeName: node-b
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: work, mountPath: /work-area}]}]
  volumes: [{name: work, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
