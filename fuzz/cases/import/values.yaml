pod-reaper:
  reapers:
    a: {max_duration: 1h, schedule: "@hourly", namespace: shop}
