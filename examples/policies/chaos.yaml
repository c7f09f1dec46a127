# Each hour, report up to three randomly drawn pods that run a `latest` image and have opted in.
# Take out dryRun to evict them.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: chaos
spec:
  dryRun: true
  scope:
    annotations: {example.com/chaos: "true"}
  rules:
    - name: lottery
      chance: 0.1
      expression: pod.spec.containers.exists(c, c.image.endsWith(':latest'))
  order: [Random]
  schedule: "@hourly"
  maxPerRun: 3
