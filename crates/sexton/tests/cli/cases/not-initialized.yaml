# Karpenter launched worker-1 for web-1. It is Ready, and still has its startup taint.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {karpenter.sh/nodepool: general}}
  empty: {after: 0s}
  provider: {karpenter: {}}
--- # The cluster
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata: {name: general-1, uid: general-1, creationTimestamp: "2027-03-03T11:59:00Z"}
    spec: {startupTaints: [{key: example.com/agent-not-ready, effect: NoSchedule}]}
    status:
      providerID: "example://worker-1"
      nodeName: worker-1
      conditions: [{type: Initialized, status: "Unknown", reason: StartupTaintsExist}]
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1, creationTimestamp: "2027-03-03T11:59:40Z", labels: {karpenter.sh/nodepool: general}}
    spec: {providerID: "example://worker-1", taints: [{key: example.com/agent-not-ready, effect: NoSchedule}]}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-1
      namespace: shop
      creationTimestamp: "2027-03-03T11:58:55Z"
      ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]
    spec: {containers: [{name: app, resources: {requests: {cpu: "500m"}}}]}
    status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
