# A NodePool whose nodes last two weeks, and that is not consolidated in office hours.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: cloud.example, kind: NodeClass, name: general}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [arm64]}
      expireAfter: 336h
  limits: {cpu: 400}
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 10m
    budgets:
      - nodes: "15%"
      - {nodes: "0", reasons: [Underutilized], schedule: "0 8 * * mon-fri", duration: 10h}
