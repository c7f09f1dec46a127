# Each night, removes one release line, whatever has been idle for a week, and what Trivy condemns.
apiVersion: sexton.dev/v1alpha1
kind: ImagePolicy
metadata:
  name: nightly
spec:
  schedule: "0 2 * * *"
  rules:
    - {name: old-line, names: ["registry.example/app:1.2.*"]}
    - {name: idle, unusedFor: 7d}
    - {name: cves, vulnerable: {scanner: Trivy, severities: [CRITICAL, HIGH]}}
  keep: ["registry.example/base/*"]
  successRatio: 0.8
  cleanup: {delayOnSuccess: 0s, delayOnFailure: 5h}
