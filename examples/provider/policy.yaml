# Launches nodes through the provider beside this file, and gives them back.
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: example}
spec:
  selector: {matchLabels: {pool: example}}
  launch: {limits: {nodes: 10}}
  empty: {after: 10s}
  provider: {webhook: {url: "http://127.0.0.1:8080"}}
