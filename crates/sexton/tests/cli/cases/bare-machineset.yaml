# A MachineSet with no MachineDeployment is at rest, and always reports no up-to-date replicas. worker-1 is empty.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  empty: {after: 0s}
  provider: {clusterAPI: {}}
--- # The cluster
apiVersion: v1
kind: List
items:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineSet
    metadata: {name: general-1, namespace: prod, uid: general-1}
    spec: {clusterName: prod, replicas: 2}
    status: {replicas: 2, readyReplicas: 2, availableReplicas: 2, upToDateReplicas: 0}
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
    metadata: {name: worker-1, creationTimestamp: "2027-03-01T08:00:00Z", labels: {pool: general}}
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
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-1
      namespace: shop
      creationTimestamp: "2027-03-01T08:00:00Z"
      ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]
    spec: {nodeName: worker-2, containers: [{name: app, resources: {requests: {cpu: "500m"}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
