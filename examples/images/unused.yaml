# Reports every image that nothing uses. Without dryRun, it removes them, once.
apiVersion: sexton.dev/v1alpha1
kind: ImagePolicy
metadata:
  name: unused
spec:
  dryRun: true
  rules:
    - {name: unused, unused: true}
