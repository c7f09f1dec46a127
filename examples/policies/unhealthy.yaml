# Replace pods that have crash-looped or been unready for half an hour. A workload whose
# replacements are no better is backed off.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: unhealthy
spec:
  rules:
    - name: crash-loop
      containerReasons: [CrashLoopBackOff]
      for: 30m
    - name: unready
      phases: [Running]
      unreadyFor: 30m
    - name: flapping
      restarts: {atLeast: 10, within: 1h}
  order: [MostRestarts]
