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
  labels:
    pool: burst
    kubernetes.io/hostname: node-a
    kubernetes.io/os: linux
    node.kubernetes.io/exclude-from-external-load-balancers: sexton
spec: {taints: [{key: sexton.dev/leaving, effect: NoSchedule}]}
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
metadata: {name: api, namespace: shop, uid: api}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-0
  namespace: shop
  uid: api-0
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: api, uid: api, controller: true}]
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sexton-node-ledger, namespace: sexton-system}
data:
  ledger.json: |
    {"version": 1, "retirements": [
      {"node": "node-a", "uid": "node-a", "policy": "burst", "reason": "Expired", "provider": "webhook", "stage": "Evicting",
       "began": "2027-03-03T11:59:50Z", "since": "2027-03-03T11:59:58Z", "evicting": "2027-03-03T11:59:58Z",
       "fromFile": true, "revision": "0", "holder": "sexton-0", "renewed": "2027-03-03T11:59:58Z", "slotTimeoutSeconds": 3600}]}
