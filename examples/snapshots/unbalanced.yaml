# Three nodes, of which the third is new. `sexton snapshot` writes such a file of a real cluster.
apiVersion: v1
kind: List
items:
  - kind: Node
    metadata: {name: worker-1, labels: {kubernetes.io/hostname: worker-1}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - kind: Node
    metadata: {name: worker-2, labels: {kubernetes.io/hostname: worker-2}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - kind: Node
    metadata: {name: worker-3, labels: {kubernetes.io/hostname: worker-3}}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - kind: Pod
    metadata:
      {namespace: shop, name: web-1, uid: web-1, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: web},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: "500m", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: web-2, uid: web-2, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: web},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: "500m", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: web-3, uid: web-3, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: web},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}
    spec: {nodeName: worker-2, containers: [{name: app, resources: {requests: {cpu: "500m", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: api-1, uid: api-1, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: api},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, uid: api, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: "1", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: api-2, uid: api-2, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: api},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, uid: api, controller: true}]}
    spec: {nodeName: worker-2, containers: [{name: app, resources: {requests: {cpu: "1", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: mail-1, uid: mail-1, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: mail},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: mail, uid: mail, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: "100m", memory: 1Gi}}}], nodeSelector: {disk: fast}}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: mail-2, uid: mail-2, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: mail},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: mail, uid: mail, controller: true}]}
    spec: {nodeName: worker-2, containers: [{name: app, resources: {requests: {cpu: "100m", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: search-1, uid: search-1, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: search},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search, uid: search, controller: true}]}
    spec: {nodeName: worker-1, containers: [{name: app, resources: {requests: {cpu: "800m", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - kind: Pod
    metadata:
      {namespace: shop, name: search-2, uid: search-2, creationTimestamp: "2026-12-01T00:00:00Z", labels: {app: search},
       ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search, uid: search, controller: true}]}
    spec: {nodeName: worker-2, containers: [{name: app, resources: {requests: {cpu: "1500m", memory: 1Gi}}}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
