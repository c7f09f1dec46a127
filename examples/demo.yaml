# What `cargo xtask demo` applies, with seconds where a real policy would have hours.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: tidy}
spec:
  scope: {namespaces: [shop, "ci-*"]}
  rules:
    - {name: evicted, status: [Evicted], for: 8s}
    - {name: finished, phases: [Succeeded], for: 12s}
    - {name: no-image, containerReasons: [ErrImagePull, ImagePullBackOff], for: 15s}
    - {name: leaky, ttl: {max: 1d}}
    - {name: stale, olderThan: 3d}
  order: [OldestFirst]
  allow: [Ownerless]
---
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: general}
spec:
  selector: {matchLabels: {pool: general}}
  drift: {labels: {image: new}}
  provider: {deleteNode: {}}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: shop}
spec:
  target: Pods
  scope: {namespaces: [shop]}
  limits:
    - {max: 2}
    - {max: 0, schedule: "0 8 * * mon-fri", duration: 10h, reasons: [stale]}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: databases}
spec:
  target: Pods
  scope: {selector: {matchLabels: {app: postgres}}}
  onlyDuring:
    - {schedule: "0 1 * * tue,thu,sat", duration: 4h}
