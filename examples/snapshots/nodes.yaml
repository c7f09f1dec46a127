# A small made-up cluster, cut down to what the planner reads.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1, creationTimestamp: "2026-11-20T08:00:00Z", labels: {pool: general, topology.kubernetes.io/zone: a}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
      nodeInfo: {kubeletVersion: v1.34.3}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-2, creationTimestamp: "2026-12-10T08:00:00Z", labels: {pool: general, topology.kubernetes.io/zone: b}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
      nodeInfo: {kubeletVersion: v1.33.4}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-3, creationTimestamp: "2026-12-10T08:00:00Z", labels: {pool: general, topology.kubernetes.io/zone: c}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
      nodeInfo: {kubeletVersion: v1.33.4}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-4, creationTimestamp: "2026-12-21T08:00:00Z", labels: {pool: general, topology.kubernetes.io/zone: a}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
      nodeInfo: {kubeletVersion: v1.34.3}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-5, creationTimestamp: "2026-12-21T08:00:00Z", labels: {pool: general, topology.kubernetes.io/zone: b}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
      nodeInfo: {kubeletVersion: v1.34.3}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-1, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: 500m}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-2, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: 500m}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-3, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {nodeName: worker-2, containers: [{name: app, resources: {requests: {cpu: 500m}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: web-4, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    spec: {nodeName: worker-3, containers: [{name: app, resources: {requests: {cpu: 500m}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: api-1, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: ReplicaSet, name: api, controller: true}]}
    spec: {nodeName: worker-3, containers: [{name: app, resources: {requests: {cpu: 1500m}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: api-2, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: ReplicaSet, name: api, controller: true}]}
    spec: {nodeName: worker-4, containers: [{name: app, resources: {requests: {cpu: 1500m}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: api-3, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: ReplicaSet, name: api, controller: true}]}
    spec: {nodeName: worker-5, containers: [{name: app, resources: {requests: {cpu: 1500m}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      {name: db-0, namespace: shop, creationTimestamp: "2026-12-22T08:00:00Z", ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}
    spec: {nodeName: worker-3, containers: [{name: app, resources: {requests: {cpu: 1000m}}}], nodeSelector: {topology.kubernetes.io/zone: c}}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
