# A small made-up cluster under Cluster API, cut down to what the planner reads.
apiVersion: v1
kind: List
items:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    metadata:
      name: small
      namespace: prod
      uid: small
      annotations:
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
        capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
        capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
        capacity.cluster-autoscaler.kubernetes.io/labels: pool=elastic
        sexton.dev/price: "0.20"
    spec: {clusterName: prod, replicas: 0}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    metadata:
      name: large
      namespace: prod
      uid: large
      annotations:
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
        capacity.cluster-autoscaler.kubernetes.io/cpu: "16"
        capacity.cluster-autoscaler.kubernetes.io/memory: 64Gi
        capacity.cluster-autoscaler.kubernetes.io/labels: pool=elastic
        sexton.dev/price: "0.68"
    spec: {clusterName: prod, replicas: 1}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineSet
    metadata: {name: large-1, namespace: prod, uid: large-1, ownerReferences: [{kind: MachineDeployment, name: large, uid: large, controller: true}]}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata: {name: large-1-a, namespace: prod, ownerReferences: [{kind: MachineSet, name: large-1, uid: large-1, controller: true}]}
    spec: {clusterName: prod, providerID: "example://1"}
    status: {nodeRef: {name: worker-1}}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1, creationTimestamp: "2026-11-20T08:00:00Z", labels: {pool: elastic}}
    spec: {providerID: "example://1"}
    status:
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: db-1, namespace: shop, creationTimestamp: "2026-12-25T09:59:00Z", ownerReferences: [{kind: ReplicaSet, name: db, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: "14"}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-1, namespace: shop, creationTimestamp: "2026-12-25T09:59:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {containers: [{name: app, resources: {requests: {cpu: "4"}}}]}
    status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-2, namespace: shop, creationTimestamp: "2026-12-25T09:59:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {containers: [{name: app, resources: {requests: {cpu: "4"}}}]}
    status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-3, namespace: shop, creationTimestamp: "2026-12-25T09:59:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {containers: [{name: app, resources: {requests: {cpu: "4"}}}]}
    status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-4, namespace: shop, creationTimestamp: "2026-12-25T09:59:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {containers: [{name: app, resources: {requests: {cpu: "4"}}}]}
    status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-5, namespace: shop, creationTimestamp: "2026-12-25T09:59:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {containers: [{name: app, resources: {requests: {cpu: "4"}}}]}
    status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: train-1, namespace: shop, creationTimestamp: "2026-12-25T09:59:00Z", ownerReferences: [{kind: ReplicaSet, name: train, controller: true}]}
    spec: {containers: [{name: app, resources: {requests: {cpu: "32"}}}]}
    status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
