# Keep the pods of Jobs, Tekton tasks and bare CI runs for an hour if they succeeded, and for a day
# if they failed. Their owners stay, and nothing is run again.
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata:
  name: finished-work
spec:
  scope:
    ownerKinds: [Job, TaskRun, None]
  rules:
    - {name: succeeded, phases: [Succeeded], for: 1h}
    - {name: failed, phases: [Failed], for: 1d}
