apiVersion: sexton.dev/v1alpha1
kind: PodPolicy
metadata: {name: a}
spec:
  scope: {selector: {matchExpressions: [{key: app, operator: NotIn, values: [x]}]}}
  rules:
    - expression: pod.metadata.name.startsWith("web") && pod.spec.containers.exists(c, c.image.matches("^b.*"))
    - {restarts: {atLeast: 2, within: 1h}, exitCodes: [1, 137]}
