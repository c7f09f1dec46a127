# The policy of `cargo xtask demo`, with seconds where a real one would have hours.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: demo
spec:
  scope:
    namespaces: [shop, "ci-*"]
  rules:
    - {name: evicted, status: [Evicted], for: 8s}
    - {name: finished, phases: [Succeeded], for: 12s}
    - {name: no-image, containerReasons: [ErrImagePull, ImagePullBackOff], for: 15s}
    - {name: leaky, ttl: {max: 1d}}
  order: [OldestFirst]
  allow: [Ownerless]
