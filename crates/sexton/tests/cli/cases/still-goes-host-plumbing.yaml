apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: burst}
spec:
  selector: {matchLabels: {pool: burst}}
  underutilized: {after: 0s}
  provider: {webhook: {url: "https://nodes.example/retire"}}
--- # The cluster
apiVersion: v1
kind: Node
metadata:
  name: node-a
  uid: node-a
  creationTimestamp: "2027-01-10T08:00:00Z"
  labels: {pool: burst, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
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
kind: ReplicaSet
metadata: {name: api, namespace: shop, uid: api}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-1
  namespace: shop
  uid: api-1
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, uid: api, controller: true}]
spec:
  nodeName: node-a
  containers:
    - name: main
      resources: {requests: {cpu: 500m}}
      volumeMounts:
        - {name: certs, mountPath: /certs, readOnly: true}
        - {name: runtime, mountPath: /docker.sock}
        - {name: stats, mountPath: /stats}
  volumes:
    - {name: certs, hostPath: {path: /opt/certs}}
    - {name: runtime, hostPath: {path: /var/run/docker.sock, type: Socket}}
    - {name: stats, hostPath: {path: /var/run/datadog}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-a
  namespace: shop
  uid: logs-a
  creationTimestamp: "2027-02-15T08:00:00Z"
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: main, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: state, mountPath: /state}]}]
  volumes: [{name: state, hostPath: {path: /var/lib/logs-agent, type: DirectoryOrCreate}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
