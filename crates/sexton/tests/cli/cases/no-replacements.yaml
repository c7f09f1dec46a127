# The group wants three Machines and has two, since a preflight check fails. worker-1 has expired.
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
    status:
      replicas: 2
      upToDateReplicas: 2
      conditions: [{type: ScalingUp, status: "True", reason: ScalingUp}]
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
    metadata: {name: worker-2, namespace: prod, uid: worker-2, ownerReferences: [{kind: MachineSet, name: general-1, uid: general-1, controller: true}]}
    spec: {clusterName: prod, providerID: "example://worker-2"}
    status: {phase: Running, nodeRef: {name: worker-2}}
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
    spec: {providerID: "example://worker-2"}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
