apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: a}
spec:
  source:
    chart: kured
    targetRevision: 5.6.0
    helm:
      values: |
        configuration: {rebootDays: [mo, tu], startTime: "1:00"}
      parameters: [{name: configuration.concurrency, value: "2"}]
