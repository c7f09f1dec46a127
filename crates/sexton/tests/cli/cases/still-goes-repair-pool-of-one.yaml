apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: api}
spec:
  selector: {matchLabels: {pool: api}}
  repair: {conditions: [{type: Ready, status: Unknown, for: 30m}]}
  provider: {webhook: {url: "https://nodes.example/retire"}}
---
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: batch}
spec:
  selector: {matchLabels: {pool: batch}}
  repair: {conditions: [{type: Ready, status: Unknown, for: 30m}]}
  provider: {webhook: {url: "https://nodes.example/retire"}}
---
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: edge}
spec:
  selector: {matchLabels: {pool: edge}}
  repair: {conditions: [{type: Ready, status: Unknown, for: 30m}]}
  provider: {webhook: {url: "https://nodes.example/retire"}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  uid: node-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: api, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: Unknown, lastTransitionTime: "2027-03-03T11:25:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  uid: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: batch, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c
  uid: node-c
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: edge, kubernetes.io/hostname: node-c, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
