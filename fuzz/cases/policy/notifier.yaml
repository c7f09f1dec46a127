apiVersion: sexton.dev/v1alpha1
kind: Notifier
metadata: {name: chat}
spec:
  clusterName: prod-eu
  webhook:
    urlSecretRef: {name: chat}
