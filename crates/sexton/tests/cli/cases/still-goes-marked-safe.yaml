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
kind: StatefulSet
metadata: {name: search, namespace: shop, uid: search}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: search-0
  namespace: shop
  uid: search-0
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: search}
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: data}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: search, uid: search, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: builder, namespace: shop, uid: builder}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: builder-1
  namespace: shop
  uid: builder-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: builder}
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: builder, uid: builder, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: layers, mountPath: /layers}]}]
  volumes: [{name: layers, hostPath: {path: /data/layers}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
