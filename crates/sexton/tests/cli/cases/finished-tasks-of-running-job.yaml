apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  empty: {after: 0s}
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
  name: survey-task-0
  namespace: shop
  uid: survey-task-0
  creationTimestamp: "2027-03-02T08:00:00Z"
  ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: survey, uid: survey, controller: true}]
spec:
  nodeName: node-a
  restartPolicy: Never
  schedulerName: volcano
  containers: [{name: main, resources: {requests: {cpu: 500m}}}]
status:
  phase: Succeeded
  containerStatuses: [{name: main, state: {terminated: {exitCode: 0, reason: Completed, finishedAt: "2027-03-03T09:00:00Z"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: survey-task-1
  namespace: shop
  uid: survey-task-1
  creationTimestamp: "2027-03-02T08:00:00Z"
  ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: survey, uid: survey, controller: true}]
spec:
  nodeName: node-b
  restartPolicy: Never
  schedulerName: volcano
  containers: [{name: main, resources: {requests: {cpu: 500m}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
