# worker-1 has expired. It runs a Tekton task, which would fail if its pod were evicted.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  expireAfter: 30d
  provider: {deleteNode: {}}
--- # The cluster
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1, creationTimestamp: "2027-01-01T08:00:00Z", labels: {pool: general}}
    spec: {providerID: "example://worker-1"}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-2, creationTimestamp: "2027-03-01T08:00:00Z", labels: {pool: general}}
    spec: {providerID: "example://worker-2"}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: build-pod
      namespace: ci
      creationTimestamp: "2027-03-01T08:00:00Z"
      ownerReferences: [{kind: TaskRun, name: build, controller: true}]
    spec: {nodeName: worker-1, restartPolicy: Never, containers: [{name: app, resources: {requests: {cpu: "500m"}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
