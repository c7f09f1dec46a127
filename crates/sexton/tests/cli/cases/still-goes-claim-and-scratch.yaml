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
metadata: {name: db, namespace: shop, uid: db}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  namespace: shop
  uid: db-0
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]
spec:
  nodeName: node-a
  containers:
    - name: main
      resources: {requests: {cpu: 500m}}
      volumeMounts: [{name: data, mountPath: /data}, {name: plugins, mountPath: /plugins}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}, {name: plugins, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-0, namespace: shop, uid: data-db-0, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], volumeName: disk-1}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk-1, uid: disk-1}
spec:
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: shop, name: data-db-0}
  csi: {driver: disks.example, volumeHandle: disk-1}
status: {phase: Bound}
