apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: a, namespace: b}
spec:
  chart: {spec: {chart: descheduler, version: 0.33.x}}
  valuesFrom: [{kind: ConfigMap, name: c, valuesKey: d, targetPath: schedule}]
  values:
    deschedulerPolicy:
      maxNoOfPodsToEvictPerNode: 2
      profiles:
        - name: a
          pluginConfig: [{name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60, states: [Pending]}}, {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 70}}}]
          plugins: {deschedule: {enabled: [PodLifeTime]}, balance: {enabled: [LowNodeUtilization]}}
---
kind: ConfigMap
metadata: {name: c, namespace: b}
data: {d: "*/5 * * * *"}
