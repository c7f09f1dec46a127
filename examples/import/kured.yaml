# kured, as it reboots on weekday nights unless an alert is firing.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kured, namespace: kube-system}
spec:
  selector: {matchLabels: {name: kured}}
  template:
    metadata: {labels: {name: kured}}
    spec:
      hostPID: true
      tolerations: [{operator: Exists}]
      containers:
        - name: kured
          image: registry.example/kured:1.23.0
          args:
            - --reboot-days=mon,tue,wed,thu
            - --start-time=2am
            - --end-time=5am
            - --prometheus-url=http://prometheus.monitoring:9090
            - --alert-filter-regexp=^Watchdog$
            - --blocking-pod-selector=app=backup
