kind: PolicyTest
metadata: {name: holidays}
spec:
  files: [../freeze.yaml]
  snapshots: [../snapshots/pods.json]
  at: "2026-12-25T10:07:00Z"
  expect:
    - {pod: seeds/web-6c5d97f59d-4mdbz, verdict: Defer, reason: Budget}
    - {pod: seeds/evicted, verdict: None}
