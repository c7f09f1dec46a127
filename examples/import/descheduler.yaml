# Values for descheduler's Helm chart: two plugins that Sexton takes over, and one that it does not.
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
      plugins:
        deschedule: {enabled: [PodLifeTime, RemovePodsHavingTooManyRestarts]}
        balance: {enabled: [RemoveDuplicates]}
