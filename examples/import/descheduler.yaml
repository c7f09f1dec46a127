# Values for descheduler's Helm chart.
kind: CronJob
schedule: "*/10 * * * *"
deschedulerPolicy:
  maxNoOfPodsToEvictTotal: 10
  profiles:
    - name: shop
      pluginConfig:
        - name: DefaultEvictor
          args: {podProtections: {extraEnabled: [PodsWithPVC]}}
        - name: PodLifeTime
          args:
            maxPodLifeTimeSeconds: 259200
            namespaces: {include: [shop]}
        - name: RemovePodsHavingTooManyRestarts
          args: {podRestartThreshold: 25, includingInitContainers: true}
        - name: RemoveDuplicates
      plugins:
        deschedule: {enabled: [PodLifeTime, RemovePodsHavingTooManyRestarts]}
        balance: {enabled: [RemoveDuplicates]}
