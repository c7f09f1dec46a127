apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  expireAfter: 30d
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  creationTimestamp: "2027-01-10T08:00:00Z"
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
  name: builder-x1
  namespace: ci
  uid: builder-x1
  creationTimestamp: "2027-03-03T11:00:00Z"
  ownerReferences:
    - {apiVersion: actions.github.com/v1alpha1, kind: EphemeralRunner, name: builder-x1, uid: builder-x1, controller: true}
spec: {nodeName: node-a, restartPolicy: Never, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
