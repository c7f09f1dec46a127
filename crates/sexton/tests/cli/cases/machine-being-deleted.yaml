# Cluster API is draining worker-2, which uses up the default budget of one node. worker-1 has expired.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  expireAfter: 30d
  provider: {clusterAPI: {}}
--- # The cluster
apiVersion: v1
kind: List
items:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    metadata: {name: general, namespace: prod, uid: general}
    spec: {clusterName: prod, replicas: 3}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineSet
    metadata: {name: general-1, namespace: prod, uid: general-1, ownerReferences: [{kind: MachineDeployment, name: general, uid: general, controller: true}]}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata: {name: worker-1, namespace: prod, uid: worker-1, ownerReferences: [{kind: MachineSet, name: general-1, uid: general-1, controller: true}]}
    spec: {clusterName: prod, providerID: "example://worker-1"}
    status: {phase: Running, nodeRef: {name: worker-1}}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata:
      name: worker-2
      namespace: prod
      uid: worker-2
      deletionTimestamp: "2027-03-03T11:58:00Z"
      ownerReferences: [{kind: MachineSet, name: general-1, uid: general-1, controller: true}]
    spec: {clusterName: prod, providerID: "example://worker-2"}
    status: {phase: Deleting, nodeRef: {name: worker-2}}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata: {name: worker-3, namespace: prod, uid: worker-3, ownerReferences: [{kind: MachineSet, name: general-1, uid: general-1, controller: true}]}
    spec: {clusterName: prod, providerID: "example://worker-3"}
    status: {phase: Running, nodeRef: {name: worker-3}}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1, creationTimestamp: "2027-01-01T08:00:00Z", labels: {pool: general}}
    spec: {providerID: "example://worker-1"}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-2, creationTimestamp: "2027-03-01T08:00:00Z", labels: {pool: general}}
    spec: {providerID: "example://worker-2", unschedulable: true}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-3, creationTimestamp: "2027-03-01T08:00:00Z", labels: {pool: general}}
    spec: {providerID: "example://worker-3"}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
