apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  expireAfter: 30d
  drain: {allow: [Pinned]}
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  creationTimestamp: "2027-01-10T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: base, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: rook-ceph-crashcollector-node-a-1
  namespace: rook-ceph
  uid: rook-ceph-crashcollector-node-a-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: rook-ceph-crashcollector, node_name: node-a}
  ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: rook-ceph-crashcollector-node-a
      uid: rook-ceph-crashcollector-node-a
      controller: true
spec:
  nodeName: node-a
  nodeSelector: {kubernetes.io/hostname: node-a}
  containers: [{name: main, resources: {requests: {cpu: 100m}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
