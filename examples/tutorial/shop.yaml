# The tutorial's workloads. The annotations tell a simulated node how each pod is to end up.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Pod
metadata:
  name: importer
  namespace: shop
  annotations: {lab.sexton.dev/behaviour: evicted}
spec:
  containers: [{name: app, image: "importer:1"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: report
  namespace: shop
  annotations: {lab.sexton.dev/behaviour: succeed}
spec:
  restartPolicy: Never
  containers: [{name: app, image: "report:1"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: debug
  namespace: shop
  annotations: {lab.sexton.dev/behaviour: unready}
spec:
  containers: [{name: app, image: "debug:1"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "web:1"}]
