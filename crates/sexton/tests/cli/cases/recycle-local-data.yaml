apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: recycle}
spec:
  rules: [{name: old, olderThan: 7d}]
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
kind: StatefulSet
metadata: {name: queue, namespace: shop, uid: queue}
spec: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-0
  namespace: shop
  uid: queue-0
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: queue}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: queue, controller: true}]
spec:
  nodeName: node-a
  containers:
    - {name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: log, mountPath: /var/lib/queue}]}
  volumes: [{name: log, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-1
  namespace: shop
  uid: queue-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: queue}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: queue, controller: true}]
spec:
  nodeName: node-b
  containers:
    - {name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: log, mountPath: /var/lib/queue}]}
  volumes: [{name: log, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: uploads, namespace: shop, uid: uploads}
spec: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: uploads-1
  namespace: shop
  uid: uploads-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: uploads}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: uploads, uid: uploads, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: files, mountPath: /srv/files}]}]
  volumes: [{name: files, hostPath: {path: /data/uploads}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: uploads-2
  namespace: shop
  uid: uploads-2
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: uploads}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: uploads, uid: uploads, controller: true}]
spec:
  nodeName: node-b
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: files, mountPath: /srv/files}]}]
  volumes: [{name: files, hostPath: {path: /data/uploads}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
