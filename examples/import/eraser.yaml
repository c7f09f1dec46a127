# Eraser's configuration, which scans twice a day, with its exclusions and an ImageList.
apiVersion: v1
kind: ConfigMap
metadata: {name: eraser-manager-config, namespace: eraser-system}
data:
  controller_manager_config.yaml: |
    apiVersion: eraser.sh/v1alpha3
    kind: EraserConfig
    manager:
      scheduling: {repeatInterval: 12h, beginImmediately: true}
      imageJob: {successRatio: 0.9}
      nodeFilter: {type: exclude, selectors: [pool=gpu]}
    components:
      collector: {enabled: true}
      scanner:
        enabled: true
        config: |
          vulnerabilities: {severities: [CRITICAL, HIGH], ignoreUnfixed: true}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: base-images
  namespace: eraser-system
  labels: {eraser.sh/exclude.list: "true"}
data:
  base.json: '{"excluded": ["registry.example/base/*"]}'
---
apiVersion: eraser.sh/v1
kind: ImageList
metadata: {name: imagelist}
spec:
  images: ["registry.example/shop/web:1.4.2"]
