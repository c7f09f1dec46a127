# A pod-reaper that evicts the shop's crash-looping pods, three at most every five minutes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: crash-reaper, namespace: shop}
spec:
  selector: {matchLabels: {app: crash-reaper}}
  template:
    metadata: {labels: {app: crash-reaper}}
    spec:
      serviceAccountName: crash-reaper
      containers:
        - name: reaper
          image: registry.example/pod-reaper:2.14.0
          env:
            - {name: NAMESPACE, value: shop}
            - {name: SCHEDULE, value: "@every 5m"}
            - {name: CONTAINER_STATUSES, value: CrashLoopBackOff}
            - {name: MAX_DURATION, value: 30m}
            - {name: EXCLUDE_LABEL_KEY, value: tier}
            - {name: EXCLUDE_LABEL_VALUES, value: database}
            - {name: POD_SORTING_STRATEGY, value: oldest-first}
            - {name: MAX_PODS, value: "3"}
            - {name: EVICT, value: "true"}
            - {name: LOG_FORMAT, value: Fluentd}
