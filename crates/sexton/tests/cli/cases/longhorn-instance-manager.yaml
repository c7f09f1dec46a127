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
  name: instance-manager-a
  namespace: longhorn-system
  uid: instance-manager-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {longhorn.io/component: instance-manager, longhorn.io/node: node-a}
  ownerReferences:
    - apiVersion: longhorn.io/v1beta2
      kind: InstanceManager
      name: instance-manager-a
      uid: instance-manager-a
      controller: true
spec: {nodeName: node-a, restartPolicy: Never, containers: [{name: main, resources: {requests: {cpu: 500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: instance-manager-a, namespace: longhorn-system, uid: instance-manager-a}
spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/node: node-a}}}
status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
