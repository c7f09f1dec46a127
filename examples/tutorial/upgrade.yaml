# Replaces the pods that still run the old image.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: upgrade}
spec:
  scope: {namespaces: [shop]}
  rules:
    - name: outdated
      expression: pod.spec.containers.exists(c, c.image == 'web:1')
