# cp-1 has expired, and is the cluster's only control-plane Machine. Its etcd would go with it.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: control-plane}
spec:
  selector: {matchLabels: {node-role.kubernetes.io/control-plane: ""}}
  controlPlane: true
  expireAfter: 30d
  provider: {clusterAPI: {}}
--- # The cluster
apiVersion: v1
kind: List
items:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata:
      name: cp-1
      namespace: prod
      uid: cp-1
      labels: {cluster.x-k8s.io/control-plane: ""}
      ownerReferences: [{kind: KubeadmControlPlane, name: prod, uid: prod, controller: true}]
    spec: {clusterName: prod, providerID: "example://cp-1"}
    status: {phase: Running, nodeRef: {name: cp-1}}
  - apiVersion: v1
    kind: Node
    metadata: {name: cp-1, creationTimestamp: "2027-01-01T08:00:00Z", labels: {node-role.kubernetes.io/control-plane: ""}}
    spec: {providerID: "example://cp-1"}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
