apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  underutilized: {after: 0s}
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-a, kubernetes.io/os: linux, topology.kubernetes.io/zone: a}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: base, kubernetes.io/hostname: node-b, kubernetes.io/os: linux, topology.kubernetes.io/zone: b}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-a, uid: node-a}
spec: {drivers: [{name: disk.csi.example, nodeID: node-a, topologyKeys: [topology.kubernetes.io/zone]}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-b, uid: node-b}
spec: {drivers: [{name: disk.csi.example, nodeID: node-b, topologyKeys: [topology.kubernetes.io/zone]}]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast, uid: fast}
provisioner: disk.csi.example
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: Pod
metadata:
  name: resize-1
  namespace: shop
  uid: resize-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: resize, uid: resize, controller: true}]
spec:
  nodeName: node-a
  volumes:
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 10Gi}}}
  containers: [{name: main, resources: {requests: {cpu: 500m}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: resize-1-scratch
  namespace: shop
  uid: resize-1-scratch
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
  ownerReferences: [{apiVersion: v1, kind: Pod, name: resize-1, uid: resize-1, controller: true}]
spec: {accessModes: [ReadWriteOnce], storageClassName: fast, volumeName: disk-1}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk-1, uid: disk-1}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: fast
  claimRef: {namespace: shop, name: resize-1-scratch}
  csi: {driver: disk.csi.example, volumeHandle: disk-1}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}
status: {phase: Bound}
