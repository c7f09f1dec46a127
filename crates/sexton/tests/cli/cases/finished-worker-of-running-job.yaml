apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: tidy}
spec:
  rules: [{name: done, phases: [Succeeded], for: 1h}]
--- # The cluster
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
  name: ranker-worker-0
  namespace: shop
  uid: ranker-worker-0
  creationTimestamp: "2027-03-02T08:00:00Z"
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: ranker, uid: ranker, controller: true}]
spec: {nodeName: node-b, restartPolicy: Never, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status:
  phase: Succeeded
  containerStatuses: [{name: main, state: {terminated: {exitCode: 0, reason: Completed, finishedAt: "2027-03-03T09:00:00Z"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: ranker-worker-1
  namespace: shop
  uid: ranker-worker-1
  creationTimestamp: "2027-03-02T08:00:00Z"
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: ranker, uid: ranker, controller: true}]
spec: {nodeName: node-b, restartPolicy: Never, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
