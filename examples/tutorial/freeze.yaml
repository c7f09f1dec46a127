# No live pod in the shop is disrupted while this exists.
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: freeze}
spec:
  target: Pods
  scope: {namespaces: [shop]}
  limits:
    - max: 0
