# In namespaces labelled purpose=ci, remove pods that cannot start, and report those that cannot
# stop. Add `force: true` to remove the latter too.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: stuck-in-ci
spec:
  scope:
    namespaceSelector:
      matchLabels: {purpose: ci}
  rules:
    - {name: no-image, containerReasons: [ErrImagePull, ImagePullBackOff], for: 10m}
    - {name: pending, status: [Pending], for: 30m}
    - {name: terminating, terminatingFor: 15m}
  allow: [Ownerless, ActiveJob]
