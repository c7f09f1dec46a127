apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  expireAfter: 30d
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
metadata: {name: metrics, namespace: shop, uid: metrics}
spec: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: metrics-0
  namespace: shop
  uid: metrics-0
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: metrics}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: metrics, uid: metrics, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: db, mountPath: /prometheus}]}]
  volumes: [{name: db, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: metrics-1
  namespace: shop
  uid: metrics-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: metrics}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: metrics, uid: metrics, controller: true}]
spec:
  nodeName: node-b
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: db, mountPath: /prometheus}]}]
  volumes: [{name: db, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
