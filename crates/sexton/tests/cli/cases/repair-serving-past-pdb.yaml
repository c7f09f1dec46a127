apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  repair: {conditions: [{type: FrequentKubeletRestart, status: "True", for: 10m}]}
  provider: {webhook: {url: "https://nodes.example/retire"}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  uid: node-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels:
    pool: burst
    kubernetes.io/hostname: node-a
    kubernetes.io/os: linux
    node.kubernetes.io/exclude-from-external-load-balancers: sexton
spec: {taints: [{key: sexton.dev/leaving, effect: NoSchedule}]}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions:
    - {type: Ready, status: "True"}
    - {type: FrequentKubeletRestart, status: "True", lastTransitionTime: "2027-03-03T10:00:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  uid: node-b
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: etcd, namespace: shop, uid: etcd}
spec: {replicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-0
  namespace: shop
  uid: etcd-0
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: etcd}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: etcd, uid: etcd, controller: true}]
spec: {nodeName: node-a, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-1
  namespace: shop
  uid: etcd-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: etcd}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: etcd, uid: etcd, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-2
  namespace: shop
  uid: etcd-2
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: etcd}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: etcd, uid: etcd, controller: true}]
spec: {nodeName: node-b, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "False"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: etcd, namespace: shop, generation: 1}
spec: {minAvailable: 2, selector: {matchLabels: {app: etcd}}}
status: {observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 2, desiredHealthy: 2, expectedPods: 3}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sexton-node-ledger, namespace: sexton-system}
data:
  ledger.json: |
    {"version": 1, "retirements": [
      {"node": "node-a", "uid": "node-a", "policy": "burst", "reason": "Unhealthy", "provider": "webhook", "stage": "Evicting",
       "began": "2027-03-03T10:30:00Z", "since": "2027-03-03T10:30:06Z", "evicting": "2027-03-03T10:30:06Z",
       "fromFile": true, "revision": "0", "holder": "sexton-0", "renewed": "2027-03-03T11:59:58Z", "slotTimeoutSeconds": 3600}]}
