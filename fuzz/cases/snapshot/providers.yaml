kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: a, uid: a, creationTimestamp: "2026-10-01T00:00:00Z", labels: {pool: general, karpenter.sh/nodepool: general}}, spec: {providerID: "lab://a"}, status: {allocatable: {cpu: "4", pods: "9"}, conditions: [{type: Ready, status: "True"}]}}
  - {apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: a, uid: b}, status: {providerID: "lab://a", conditions: [{type: Drifted, status: "True"}]}}
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {limits: {cpu: "9"}, disruption: {consolidateAfter: 0s, budgets: [{nodes: "10%"}]}, template: {spec: {expireAfter: Never, requirements: [{key: a, operator: In, values: [b]}]}}}}
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDrainRule, metadata: {name: a, namespace: prod}, spec: {drain: {behavior: Skip}, pods: [{selector: {matchLabels: {a: b}}}]}}
  - {apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics, metadata: {name: a}, timestamp: "2026-12-25T11:59:00Z", usage: {cpu: 150000000n, memory: 1Gi}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: a}, spec: {local: {path: /a}, claimRef: {namespace: shop, name: a}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}}}, status: {phase: Bound}}
  - {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: a}, spec: {drivers: [{name: a, allocatable: {count: 2}}]}}
