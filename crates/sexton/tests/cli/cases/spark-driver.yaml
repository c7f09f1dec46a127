apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  underutilized: {after: 0s}
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  creationTimestamp: "2027-02-15T08:00:00Z"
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
  name: tally-driver
  namespace: shop
  uid: tally-driver
  creationTimestamp: "2027-03-02T08:00:00Z"
  labels: {spark-role: driver}
  ownerReferences: [{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, name: tally, uid: tally, controller: true}]
spec: {nodeName: node-a, restartPolicy: Never, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: tally-exec-1
  namespace: shop
  uid: tally-exec-1
  creationTimestamp: "2027-03-02T08:00:00Z"
  labels: {spark-role: executor}
  ownerReferences: [{apiVersion: v1, kind: Pod, name: tally-driver, uid: tally-driver, controller: true}]
spec: {nodeName: node-b, restartPolicy: Never, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: tally-exec-2
  namespace: shop
  uid: tally-exec-2
  creationTimestamp: "2027-03-02T08:00:00Z"
  labels: {spark-role: executor}
  ownerReferences: [{apiVersion: v1, kind: Pod, name: tally-driver, uid: tally-driver, controller: true}]
spec: {nodeName: node-b, restartPolicy: Never, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
