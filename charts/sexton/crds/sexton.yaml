---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpodpolicies.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: ClusterPodPolicy
    plural: clusterpodpolicies
    singular: clusterpodpolicy
    categories:
    - sexton
    shortNames:
    - cpp
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Removed
      type: integer
      jsonPath: .status.removed
      priority: 0
    - name: Due
      type: integer
      jsonPath: .status.pods.due
      priority: 0
    - name: Waiting
      type: integer
      jsonPath: .status.pods.waiting
      priority: 0
    - name: Deferred
      type: integer
      jsonPath: .status.pods.deferred
      priority: 0
    - name: Blocked
      type: integer
      jsonPath: .status.pods.blocked
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Failing
      type: integer
      jsonPath: .status.pods.failing
      priority: 1
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Which pods to remove, and how.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: "size(dyn(self)) == (has(dyn(self).apiVersion) ? 1 : 0) + (has(dyn(self).kind) ? 1 : 0) + (has(dyn(self).metadata) ? 1 : 0) + (has(dyn(self).spec) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0)"
          message: >-
            has an unknown key, or a key with no value; the keys here are apiVersion, kind,
            metadata, spec, status
        properties:
          spec:
            type: object
            properties:
              scope:
                type: object
                description: The pods that the policy may touch. Without it, all that it can see.
                properties:
                  namespaces:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Namespaces to include. In a name, * and ? are wildcards.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludeNamespaces:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Namespaces to leave out. In a name, * and ? are wildcards.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  namespaceSelector:
                    type: object
                    description: Labels that the pod's namespace must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  selector:
                    type: object
                    description: Labels that the pod must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  annotations:
                    type: object
                    description: >-
                      Annotations that the pod must have, each with a value or a list of values. *
                      and ? are wildcards.
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                  ownerKinds:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Kinds of direct or top owner to include. None stands for a pod with no owner.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludeOwnerKinds:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Kinds of direct or top owner to leave out. None stands for a pod with no owner.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludePodsWith:
                    type: array
                    items:
                      description: Something about a pod that a scope can leave it out for.
                      type: string
                      enum:
                      - LocalStorage
                      - PersistentVolumeClaim
                      - ResourceClaim
                      - OtherOwner
                      nullable: true
                    description: >-
                      Leaves out pods that have any of these. LocalStorage is an emptyDir or a
                      hostPath, and OtherOwner an owner that is not its controller.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  nodeSelector:
                    type: object
                    description: Labels that the pod's node must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  readyNodesOnly:
                    type: boolean
                    description: The pod must be on a node that is Ready.
                    nullable: true
                  minReplicas:
                    type: integer
                    minimum: 2
                    description: Leaves out a pod whose direct owner has fewer pods than this. Not for a Budget.
                    maximum: 2147483647
                    nullable: true
                  withPodDisruptionBudgetOnly:
                    type: boolean
                    description: The pod must be under a PodDisruptionBudget. Not for a Budget.
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).namespaces) ? 1 : 0) + (has(dyn(self).excludeNamespaces) ? 1 : 0) + (has(dyn(self).namespaceSelector) ? 1 : 0) + (has(dyn(self).selector) ? 1 : 0) + (has(dyn(self).annotations) ? 1 : 0) + (has(dyn(self).ownerKinds) ? 1 : 0) + (has(dyn(self).excludeOwnerKinds) ? 1 : 0) + (has(dyn(self).excludePodsWith) ? 1 : 0) + (has(dyn(self).nodeSelector) ? 1 : 0) + (has(dyn(self).readyNodesOnly) ? 1 : 0) + (has(dyn(self).minReplicas) ? 1 : 0) + (has(dyn(self).withPodDisruptionBudgetOnly) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are namespaces,
                    excludeNamespaces, namespaceSelector, selector, annotations, ownerKinds,
                    excludeOwnerKinds, excludePodsWith, nodeSelector, readyNodesOnly, minReplicas,
                    withPodDisruptionBudgetOnly
              rules:
                type: array
                items:
                  description: Every field of a rule must match. A list matches when any entry does.
                  type: object
                  properties:
                    name:
                      description: Shown in plans, Events and metrics. The default is rule-1, rule-2 and so on.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    status:
                      description: The phase, status.reason or the word that kubectl shows, in any letter case.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    phases:
                      description: The phase.
                      type: array
                      items:
                        type: string
                        enum:
                        - Pending
                        - Running
                        - Succeeded
                        - Failed
                        - Unknown
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    statusReasons:
                      description: status.reason, in any letter case.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    conditions:
                      description: The pod's conditions.
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            description: The condition's type. Without it, any condition that has the reason.
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          status:
                            description: Its status.
                            type: string
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            nullable: true
                          reason:
                            description: Its reason.
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          for:
                            description: How long it must have had that status.
                            type: string
                            x-kubernetes-int-or-string: true
                            format: duration
                            minLength: 1
                            maxLength: 64
                            nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: "size(dyn(self)) == (has(dyn(self).type) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).reason) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0)"
                          message: >-
                            has an unknown key, or a key with no value; the keys here are type, status,
                            reason, for
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    containerReasons:
                      description: Why a container is waiting or terminated, in any letter case.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    exitCodes:
                      description: The exit code of a terminated container.
                      type: array
                      items:
                        type: integer
                        minimum: -2147483648
                        maximum: 2147483647
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    misplaced:
                      description: >-
                        The pod is not where it asks to be, in one of these ways. It goes only if its
                        replacement will land better.
                      type: array
                      items:
                        type: string
                        enum:
                        - NodeAffinity
                        - Taints
                        - AntiAffinity
                        - Spread
                        - PreferredNodeAffinity
                        - PreferredAntiAffinity
                        - SoftSpread
                        - Duplicates
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    taints:
                      description: "Which taints count for misplaced: [Taints]."
                      type: object
                      properties:
                        include:
                          description: >-
                            Only these count, each as key or key=value. Without it, all but those that
                            Kubernetes and autoscalers set in passing.
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                        exclude:
                          description: These never count.
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                        preferNoSchedule:
                          description: PreferNoSchedule taints count too, and not only NoSchedule ones.
                          type: boolean
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).include) ? 1 : 0) + (has(dyn(self).exclude) ? 1 : 0) + (has(dyn(self).preferNoSchedule) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are include, exclude,
                          preferNoSchedule
                    nodeUsage:
                      description: >-
                        The pod's node is over a limit. The fewest pods go that bring it under, and
                        only to nodes that stay under.
                      type: object
                      properties:
                        above:
                          description: >-
                            Percentages of what a node can allocate, by resource. A node is over the limit
                            if any one is passed.
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        aboveMean:
                          description: "Instead of above: how many points over the mean of the nodes."
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        source:
                          description: >-
                            Requests, which is the default, or Metrics for what the metrics API measures of
                            cpu and memory.
                          type: string
                          enum:
                          - Requests
                          - Metrics
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).above) ? 1 : 0) + (has(dyn(self).aboveMean) ? 1 : 0) + (has(dyn(self).source) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are above, aboveMean,
                          source
                    for:
                      description: How long the pod must have been in the state that the fields above describe.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    olderThan:
                      description: The pod was created at least this long ago.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    sinceStart:
                      description: The pod's kubelet started it at least this long ago, whatever its phase is now.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    unreadyFor:
                      description: The pod is live and has not been Ready for this long.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    terminatingFor:
                      description: The pod is this long past its deletion deadline.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    restarts:
                      description: One container has restarted often.
                      type: object
                      properties:
                        atLeast:
                          description: How many restarts of one container.
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                          nullable: true
                        within:
                          description: How far back to count. Without it, the pod's whole life.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                        sumOf:
                          description: >-
                            Adds up the restarts of these containers, over the pod's whole life, instead of
                            taking each alone.
                          type: string
                          enum:
                          - AppContainers
                          - AllContainers
                          nullable: true
                      required:
                      - atLeast
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).atLeast) ? 1 : 0) + (has(dyn(self).within) ? 1 : 0) + (has(dyn(self).sumOf) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are atLeast, within,
                          sumOf
                    ttl:
                      description: The pod has outlived the lifetime in one of its annotations.
                      type: object
                      properties:
                        annotation:
                          description: >-
                            The annotation with a duration from creation, or a timestamp. The default is
                            sexton.dev/ttl.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        default:
                          description: The lifetime of pods without the annotation. Without it, they do not match.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                        max:
                          description: The longest lifetime that a pod can ask for.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                      required:
                      - max
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).annotation) ? 1 : 0) + (has(dyn(self).default) ? 1 : 0) + (has(dyn(self).max) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are annotation,
                          default, max
                    chance:
                      description: The probability that a pod is drawn at each tick of the schedule.
                      type: number
                      minimum: 0
                      maximum: 1
                      nullable: true
                    expression:
                      description: A CEL expression over `pod` that must be true.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                  minProperties: 1
                  maxProperties: 1000
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).phases) ? 1 : 0) + (has(dyn(self).statusReasons) ? 1 : 0) + (has(dyn(self).conditions) ? 1 : 0) + (has(dyn(self).containerReasons) ? 1 : 0) + (has(dyn(self).exitCodes) ? 1 : 0) + (has(dyn(self).misplaced) ? 1 : 0) + (has(dyn(self).taints) ? 1 : 0) + (has(dyn(self).nodeUsage) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0) + (has(dyn(self).olderThan) ? 1 : 0) + (has(dyn(self).sinceStart) ? 1 : 0) + (has(dyn(self).unreadyFor) ? 1 : 0) + (has(dyn(self).terminatingFor) ? 1 : 0) + (has(dyn(self).restarts) ? 1 : 0) + (has(dyn(self).ttl) ? 1 : 0) + (has(dyn(self).chance) ? 1 : 0) + (has(dyn(self).expression) ? 1 : 0)"
                    message: >-
                      has an unknown key, or a key with no value; the keys here are name, status,
                      phases, statusReasons, conditions, containerReasons, exitCodes, misplaced, taints,
                      nodeUsage, for, olderThan, sinceStart, unreadyFor, terminatingFor, restarts, ttl,
                      chance, expression
                description: A pod is removed when any one rule matches it.
                maxItems: 64
                minItems: 1
                nullable: true
              order:
                type: array
                items:
                  type: string
                  enum:
                  - DeletionCost
                  - OldestFirst
                  - YoungestFirst
                  - MostRestarts
                  - Random
                  nullable: true
                description: Which pods go first. Later keys break ties, and then the namespace and name.
                minItems: 1
                maxItems: 1000
                nullable: true
              keepNewest:
                type: integer
                minimum: 0
                description: How many matching dead pods to keep in each workload, newest first.
                maximum: 2147483647
                nullable: true
              action:
                type: string
                enum:
                - Evict
                - Delete
                - Restart
                description: How live pods are removed. The default is Evict. Dead pods are always deleted.
                nullable: true
              maxUnavailable:
                x-kubernetes-int-or-string: true
                description: >-
                  How many of a workload's pods may be down, as a count or a percentage. The
                  default is 1.
                minLength: 1
                maxLength: 64
                nullable: true
              allow:
                type: array
                items:
                  type: string
                  enum:
                  - SystemCritical
                  - DaemonSet
                  - Ownerless
                  - ActiveJob
                  - LastReplica
                  - SchedulingGated
                  - ForceStatefulSet
                  - LocalData
                  - NoRoom
                  nullable: true
                description: >-
                  Protections to lift. ActiveJob holds pods whose work would be lost, since they
                  would not simply be run again, and finished pods whose custom owner is still
                  running. LocalData holds pods whose removal would destroy the only copy of some data.
                  NoRoom holds Ready pods whose replacement could not be scheduled.
                minItems: 1
                maxItems: 1000
                nullable: true
              schedule:
                type: string
                description: >-
                  When to act, as a cron line or @every. Without it, a pod goes when its time is
                  up.
                minLength: 1
                maxLength: 4096
                nullable: true
              timeZone:
                type: string
                description: The IANA time zone of the schedule. The default is UTC.
                minLength: 1
                maxLength: 4096
                nullable: true
              maxPerRun:
                type: integer
                minimum: 1
                description: The most pods to remove at one tick of the schedule.
                maximum: 2147483647
                nullable: true
              gracePeriod:
                type: string
                x-kubernetes-int-or-string: true
                description: Replaces the termination grace period of live pods.
                format: duration
                minLength: 1
                maxLength: 64
                nullable: true
              notifyBefore:
                type: string
                x-kubernetes-int-or-string: true
                description: How long before its removal a pod gets an Event that announces it.
                format: duration
                minLength: 1
                maxLength: 64
                nullable: true
              force:
                type: boolean
                description: Force-deletes the pods that a terminatingFor rule matches.
                nullable: true
              dryRun:
                type: boolean
                description: Reports what the policy would do, and removes nothing.
                nullable: true
              suspend:
                type: boolean
                description: Switches the policy off.
                nullable: true
            required:
            - rules
            description: Which pods to remove, and how.
            minProperties: 1
            maxProperties: 1000
            nullable: false
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "size(dyn(self)) == (has(dyn(self).scope) ? 1 : 0) + (has(dyn(self).rules) ? 1 : 0) + (has(dyn(self).order) ? 1 : 0) + (has(dyn(self).keepNewest) ? 1 : 0) + (has(dyn(self).action) ? 1 : 0) + (has(dyn(self).maxUnavailable) ? 1 : 0) + (has(dyn(self).allow) ? 1 : 0) + (has(dyn(self).schedule) ? 1 : 0) + (has(dyn(self).timeZone) ? 1 : 0) + (has(dyn(self).maxPerRun) ? 1 : 0) + (has(dyn(self).gracePeriod) ? 1 : 0) + (has(dyn(self).notifyBefore) ? 1 : 0) + (has(dyn(self).force) ? 1 : 0) + (has(dyn(self).dryRun) ? 1 : 0) + (has(dyn(self).suspend) ? 1 : 0)"
              message: >-
                has an unknown key, or a key with no value; the keys here are scope, rules,
                order, keepNewest, action, maxUnavailable, allow, schedule, timeZone, maxPerRun,
                gracePeriod, notifyBefore, force, dryRun, suspend; onlyDuring, limits, groupBy
                belong in a Budget
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                type: array
                items:
                  description: A standard Kubernetes condition.
                  type: object
                  properties:
                    type:
                      description: Ready or, of a Maintenance, Complete.
                      type: string
                    status:
                      description: True or False, or Unknown until a controller has seen it.
                      type: string
                    reason:
                      description: Why, as one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                description: Ready says whether the policy is in force, and if not, why.
              pods:
                type: object
                properties:
                  due:
                    type: integer
                    minimum: 0
                    description: Being removed, or would be without dryRun.
                  waiting:
                    type: integer
                    minimum: 0
                    description: Their time is not up yet.
                  deferred:
                    type: integer
                    minimum: 0
                    description: Due, and waiting their turn.
                  blocked:
                    type: integer
                    minimum: 0
                    description: Due, and protected.
                  failing:
                    type: integer
                    minimum: 0
                    description: Due, and their removals have failed.
                description: The pods that the policy matches now, by verdict.
              removed:
                type: integer
                minimum: 0
                description: How many pods the policy has removed.
              lastRemovalTime:
                type: string
                description: When it last removed one.
                format: date-time
            description: What the controller last made of the policy.
            default:
              conditions:
              - type: Ready
                status: Unknown
                reason: NoController
                message: "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`"
                observedGeneration: 0
                lastTransitionTime: "1970-01-01T00:00:00Z"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podpolicies.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: PodPolicy
    plural: podpolicies
    singular: podpolicy
    categories:
    - sexton
    shortNames:
    - pp
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Removed
      type: integer
      jsonPath: .status.removed
      priority: 0
    - name: Due
      type: integer
      jsonPath: .status.pods.due
      priority: 0
    - name: Waiting
      type: integer
      jsonPath: .status.pods.waiting
      priority: 0
    - name: Deferred
      type: integer
      jsonPath: .status.pods.deferred
      priority: 0
    - name: Blocked
      type: integer
      jsonPath: .status.pods.blocked
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Failing
      type: integer
      jsonPath: .status.pods.failing
      priority: 1
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Which pods to remove, and how.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: "size(dyn(self)) == (has(dyn(self).apiVersion) ? 1 : 0) + (has(dyn(self).kind) ? 1 : 0) + (has(dyn(self).metadata) ? 1 : 0) + (has(dyn(self).spec) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0)"
          message: >-
            has an unknown key, or a key with no value; the keys here are apiVersion, kind,
            metadata, spec, status
        properties:
          spec:
            type: object
            properties:
              scope:
                type: object
                description: The pods that the policy may touch. Without it, all that it can see.
                properties:
                  namespaces:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Namespaces to include. In a name, * and ? are wildcards.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludeNamespaces:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Namespaces to leave out. In a name, * and ? are wildcards.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  namespaceSelector:
                    type: object
                    description: Labels that the pod's namespace must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  selector:
                    type: object
                    description: Labels that the pod must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  annotations:
                    type: object
                    description: >-
                      Annotations that the pod must have, each with a value or a list of values. *
                      and ? are wildcards.
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                  ownerKinds:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Kinds of direct or top owner to include. None stands for a pod with no owner.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludeOwnerKinds:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Kinds of direct or top owner to leave out. None stands for a pod with no owner.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludePodsWith:
                    type: array
                    items:
                      description: Something about a pod that a scope can leave it out for.
                      type: string
                      enum:
                      - LocalStorage
                      - PersistentVolumeClaim
                      - ResourceClaim
                      - OtherOwner
                      nullable: true
                    description: >-
                      Leaves out pods that have any of these. LocalStorage is an emptyDir or a
                      hostPath, and OtherOwner an owner that is not its controller.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  nodeSelector:
                    type: object
                    description: Labels that the pod's node must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  readyNodesOnly:
                    type: boolean
                    description: The pod must be on a node that is Ready.
                    nullable: true
                  minReplicas:
                    type: integer
                    minimum: 2
                    description: Leaves out a pod whose direct owner has fewer pods than this. Not for a Budget.
                    maximum: 2147483647
                    nullable: true
                  withPodDisruptionBudgetOnly:
                    type: boolean
                    description: The pod must be under a PodDisruptionBudget. Not for a Budget.
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).namespaces) ? 1 : 0) + (has(dyn(self).excludeNamespaces) ? 1 : 0) + (has(dyn(self).namespaceSelector) ? 1 : 0) + (has(dyn(self).selector) ? 1 : 0) + (has(dyn(self).annotations) ? 1 : 0) + (has(dyn(self).ownerKinds) ? 1 : 0) + (has(dyn(self).excludeOwnerKinds) ? 1 : 0) + (has(dyn(self).excludePodsWith) ? 1 : 0) + (has(dyn(self).nodeSelector) ? 1 : 0) + (has(dyn(self).readyNodesOnly) ? 1 : 0) + (has(dyn(self).minReplicas) ? 1 : 0) + (has(dyn(self).withPodDisruptionBudgetOnly) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are namespaces,
                    excludeNamespaces, namespaceSelector, selector, annotations, ownerKinds,
                    excludeOwnerKinds, excludePodsWith, nodeSelector, readyNodesOnly, minReplicas,
                    withPodDisruptionBudgetOnly
              rules:
                type: array
                items:
                  description: Every field of a rule must match. A list matches when any entry does.
                  type: object
                  properties:
                    name:
                      description: Shown in plans, Events and metrics. The default is rule-1, rule-2 and so on.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    status:
                      description: The phase, status.reason or the word that kubectl shows, in any letter case.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    phases:
                      description: The phase.
                      type: array
                      items:
                        type: string
                        enum:
                        - Pending
                        - Running
                        - Succeeded
                        - Failed
                        - Unknown
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    statusReasons:
                      description: status.reason, in any letter case.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    conditions:
                      description: The pod's conditions.
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            description: The condition's type. Without it, any condition that has the reason.
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          status:
                            description: Its status.
                            type: string
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            nullable: true
                          reason:
                            description: Its reason.
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          for:
                            description: How long it must have had that status.
                            type: string
                            x-kubernetes-int-or-string: true
                            format: duration
                            minLength: 1
                            maxLength: 64
                            nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: "size(dyn(self)) == (has(dyn(self).type) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).reason) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0)"
                          message: >-
                            has an unknown key, or a key with no value; the keys here are type, status,
                            reason, for
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    containerReasons:
                      description: Why a container is waiting or terminated, in any letter case.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    exitCodes:
                      description: The exit code of a terminated container.
                      type: array
                      items:
                        type: integer
                        minimum: -2147483648
                        maximum: 2147483647
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    misplaced:
                      description: >-
                        The pod is not where it asks to be, in one of these ways. It goes only if its
                        replacement will land better.
                      type: array
                      items:
                        type: string
                        enum:
                        - NodeAffinity
                        - Taints
                        - AntiAffinity
                        - Spread
                        - PreferredNodeAffinity
                        - PreferredAntiAffinity
                        - SoftSpread
                        - Duplicates
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    taints:
                      description: "Which taints count for misplaced: [Taints]."
                      type: object
                      properties:
                        include:
                          description: >-
                            Only these count, each as key or key=value. Without it, all but those that
                            Kubernetes and autoscalers set in passing.
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                        exclude:
                          description: These never count.
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                        preferNoSchedule:
                          description: PreferNoSchedule taints count too, and not only NoSchedule ones.
                          type: boolean
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).include) ? 1 : 0) + (has(dyn(self).exclude) ? 1 : 0) + (has(dyn(self).preferNoSchedule) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are include, exclude,
                          preferNoSchedule
                    nodeUsage:
                      description: >-
                        The pod's node is over a limit. The fewest pods go that bring it under, and
                        only to nodes that stay under.
                      type: object
                      properties:
                        above:
                          description: >-
                            Percentages of what a node can allocate, by resource. A node is over the limit
                            if any one is passed.
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        aboveMean:
                          description: "Instead of above: how many points over the mean of the nodes."
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        source:
                          description: >-
                            Requests, which is the default, or Metrics for what the metrics API measures of
                            cpu and memory.
                          type: string
                          enum:
                          - Requests
                          - Metrics
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).above) ? 1 : 0) + (has(dyn(self).aboveMean) ? 1 : 0) + (has(dyn(self).source) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are above, aboveMean,
                          source
                    for:
                      description: How long the pod must have been in the state that the fields above describe.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    olderThan:
                      description: The pod was created at least this long ago.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    sinceStart:
                      description: The pod's kubelet started it at least this long ago, whatever its phase is now.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    unreadyFor:
                      description: The pod is live and has not been Ready for this long.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    terminatingFor:
                      description: The pod is this long past its deletion deadline.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    restarts:
                      description: One container has restarted often.
                      type: object
                      properties:
                        atLeast:
                          description: How many restarts of one container.
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                          nullable: true
                        within:
                          description: How far back to count. Without it, the pod's whole life.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                        sumOf:
                          description: >-
                            Adds up the restarts of these containers, over the pod's whole life, instead of
                            taking each alone.
                          type: string
                          enum:
                          - AppContainers
                          - AllContainers
                          nullable: true
                      required:
                      - atLeast
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).atLeast) ? 1 : 0) + (has(dyn(self).within) ? 1 : 0) + (has(dyn(self).sumOf) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are atLeast, within,
                          sumOf
                    ttl:
                      description: The pod has outlived the lifetime in one of its annotations.
                      type: object
                      properties:
                        annotation:
                          description: >-
                            The annotation with a duration from creation, or a timestamp. The default is
                            sexton.dev/ttl.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        default:
                          description: The lifetime of pods without the annotation. Without it, they do not match.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                        max:
                          description: The longest lifetime that a pod can ask for.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                      required:
                      - max
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).annotation) ? 1 : 0) + (has(dyn(self).default) ? 1 : 0) + (has(dyn(self).max) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are annotation,
                          default, max
                    chance:
                      description: The probability that a pod is drawn at each tick of the schedule.
                      type: number
                      minimum: 0
                      maximum: 1
                      nullable: true
                    expression:
                      description: A CEL expression over `pod` that must be true.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                  minProperties: 1
                  maxProperties: 1000
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).phases) ? 1 : 0) + (has(dyn(self).statusReasons) ? 1 : 0) + (has(dyn(self).conditions) ? 1 : 0) + (has(dyn(self).containerReasons) ? 1 : 0) + (has(dyn(self).exitCodes) ? 1 : 0) + (has(dyn(self).misplaced) ? 1 : 0) + (has(dyn(self).taints) ? 1 : 0) + (has(dyn(self).nodeUsage) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0) + (has(dyn(self).olderThan) ? 1 : 0) + (has(dyn(self).sinceStart) ? 1 : 0) + (has(dyn(self).unreadyFor) ? 1 : 0) + (has(dyn(self).terminatingFor) ? 1 : 0) + (has(dyn(self).restarts) ? 1 : 0) + (has(dyn(self).ttl) ? 1 : 0) + (has(dyn(self).chance) ? 1 : 0) + (has(dyn(self).expression) ? 1 : 0)"
                    message: >-
                      has an unknown key, or a key with no value; the keys here are name, status,
                      phases, statusReasons, conditions, containerReasons, exitCodes, misplaced, taints,
                      nodeUsage, for, olderThan, sinceStart, unreadyFor, terminatingFor, restarts, ttl,
                      chance, expression
                description: A pod is removed when any one rule matches it.
                maxItems: 64
                minItems: 1
                nullable: true
              order:
                type: array
                items:
                  type: string
                  enum:
                  - DeletionCost
                  - OldestFirst
                  - YoungestFirst
                  - MostRestarts
                  - Random
                  nullable: true
                description: Which pods go first. Later keys break ties, and then the namespace and name.
                minItems: 1
                maxItems: 1000
                nullable: true
              keepNewest:
                type: integer
                minimum: 0
                description: How many matching dead pods to keep in each workload, newest first.
                maximum: 2147483647
                nullable: true
              action:
                type: string
                enum:
                - Evict
                - Delete
                - Restart
                description: How live pods are removed. The default is Evict. Dead pods are always deleted.
                nullable: true
              maxUnavailable:
                x-kubernetes-int-or-string: true
                description: >-
                  How many of a workload's pods may be down, as a count or a percentage. The
                  default is 1.
                minLength: 1
                maxLength: 64
                nullable: true
              allow:
                type: array
                items:
                  type: string
                  enum:
                  - SystemCritical
                  - DaemonSet
                  - Ownerless
                  - ActiveJob
                  - LastReplica
                  - SchedulingGated
                  - ForceStatefulSet
                  - LocalData
                  - NoRoom
                  nullable: true
                description: >-
                  Protections to lift. ActiveJob holds pods whose work would be lost, since they
                  would not simply be run again, and finished pods whose custom owner is still
                  running. LocalData holds pods whose removal would destroy the only copy of some data.
                  NoRoom holds Ready pods whose replacement could not be scheduled.
                minItems: 1
                maxItems: 1000
                nullable: true
              schedule:
                type: string
                description: >-
                  When to act, as a cron line or @every. Without it, a pod goes when its time is
                  up.
                minLength: 1
                maxLength: 4096
                nullable: true
              timeZone:
                type: string
                description: The IANA time zone of the schedule. The default is UTC.
                minLength: 1
                maxLength: 4096
                nullable: true
              maxPerRun:
                type: integer
                minimum: 1
                description: The most pods to remove at one tick of the schedule.
                maximum: 2147483647
                nullable: true
              gracePeriod:
                type: string
                x-kubernetes-int-or-string: true
                description: Replaces the termination grace period of live pods.
                format: duration
                minLength: 1
                maxLength: 64
                nullable: true
              notifyBefore:
                type: string
                x-kubernetes-int-or-string: true
                description: How long before its removal a pod gets an Event that announces it.
                format: duration
                minLength: 1
                maxLength: 64
                nullable: true
              force:
                type: boolean
                description: Force-deletes the pods that a terminatingFor rule matches.
                nullable: true
              dryRun:
                type: boolean
                description: Reports what the policy would do, and removes nothing.
                nullable: true
              suspend:
                type: boolean
                description: Switches the policy off.
                nullable: true
            required:
            - rules
            description: Which pods to remove, and how.
            minProperties: 1
            maxProperties: 1000
            nullable: false
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "size(dyn(self)) == (has(dyn(self).scope) ? 1 : 0) + (has(dyn(self).rules) ? 1 : 0) + (has(dyn(self).order) ? 1 : 0) + (has(dyn(self).keepNewest) ? 1 : 0) + (has(dyn(self).action) ? 1 : 0) + (has(dyn(self).maxUnavailable) ? 1 : 0) + (has(dyn(self).allow) ? 1 : 0) + (has(dyn(self).schedule) ? 1 : 0) + (has(dyn(self).timeZone) ? 1 : 0) + (has(dyn(self).maxPerRun) ? 1 : 0) + (has(dyn(self).gracePeriod) ? 1 : 0) + (has(dyn(self).notifyBefore) ? 1 : 0) + (has(dyn(self).force) ? 1 : 0) + (has(dyn(self).dryRun) ? 1 : 0) + (has(dyn(self).suspend) ? 1 : 0)"
              message: >-
                has an unknown key, or a key with no value; the keys here are scope, rules,
                order, keepNewest, action, maxUnavailable, allow, schedule, timeZone, maxPerRun,
                gracePeriod, notifyBefore, force, dryRun, suspend; onlyDuring, limits, groupBy
                belong in a Budget
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                type: array
                items:
                  description: A standard Kubernetes condition.
                  type: object
                  properties:
                    type:
                      description: Ready or, of a Maintenance, Complete.
                      type: string
                    status:
                      description: True or False, or Unknown until a controller has seen it.
                      type: string
                    reason:
                      description: Why, as one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                description: Ready says whether the policy is in force, and if not, why.
              pods:
                type: object
                properties:
                  due:
                    type: integer
                    minimum: 0
                    description: Being removed, or would be without dryRun.
                  waiting:
                    type: integer
                    minimum: 0
                    description: Their time is not up yet.
                  deferred:
                    type: integer
                    minimum: 0
                    description: Due, and waiting their turn.
                  blocked:
                    type: integer
                    minimum: 0
                    description: Due, and protected.
                  failing:
                    type: integer
                    minimum: 0
                    description: Due, and their removals have failed.
                description: The pods that the policy matches now, by verdict.
              removed:
                type: integer
                minimum: 0
                description: How many pods the policy has removed.
              lastRemovalTime:
                type: string
                description: When it last removed one.
                format: date-time
            description: What the controller last made of the policy.
            default:
              conditions:
              - type: Ready
                status: Unknown
                reason: NoController
                message: "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`"
                observedGeneration: 0
                lastTransitionTime: "1970-01-01T00:00:00Z"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: budgets.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: Budget
    plural: budgets
    singular: budget
    categories:
    - sexton
    shortNames: []
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Target
      type: string
      jsonPath: .spec.target
      priority: 0
    - name: Allowed
      type: integer
      jsonPath: .status.allowed
      priority: 0
    - name: In-Use
      type: integer
      jsonPath: .status.inUse
      priority: 0
    - name: Available
      type: integer
      jsonPath: .status.available
      priority: 0
    - name: Next-Change
      type: string
      jsonPath: .status.nextChange
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Limits on disruption that every policy shares.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: "size(dyn(self)) == (has(dyn(self).apiVersion) ? 1 : 0) + (has(dyn(self).kind) ? 1 : 0) + (has(dyn(self).metadata) ? 1 : 0) + (has(dyn(self).spec) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0)"
          message: >-
            has an unknown key, or a key with no value; the keys here are apiVersion, kind,
            metadata, spec, status
        properties:
          spec:
            type: object
            properties:
              target:
                type: string
                enum:
                - Pods
                - Nodes
                - ImageRuns
                description: What is limited.
                nullable: true
              scope:
                type: object
                description: The objects that it applies to. Without it, all of them.
                properties:
                  namespaces:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Namespaces to include. In a name, * and ? are wildcards.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludeNamespaces:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Namespaces to leave out. In a name, * and ? are wildcards.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  namespaceSelector:
                    type: object
                    description: Labels that the pod's namespace must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  selector:
                    type: object
                    description: Labels that the pod must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  annotations:
                    type: object
                    description: >-
                      Annotations that the pod must have, each with a value or a list of values. *
                      and ? are wildcards.
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                  ownerKinds:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Kinds of direct or top owner to include. None stands for a pod with no owner.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludeOwnerKinds:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: Kinds of direct or top owner to leave out. None stands for a pod with no owner.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  excludePodsWith:
                    type: array
                    items:
                      description: Something about a pod that a scope can leave it out for.
                      type: string
                      enum:
                      - LocalStorage
                      - PersistentVolumeClaim
                      - ResourceClaim
                      - OtherOwner
                      nullable: true
                    description: >-
                      Leaves out pods that have any of these. LocalStorage is an emptyDir or a
                      hostPath, and OtherOwner an owner that is not its controller.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  nodeSelector:
                    type: object
                    description: Labels that the pod's node must have.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  readyNodesOnly:
                    type: boolean
                    description: The pod must be on a node that is Ready.
                    nullable: true
                  minReplicas:
                    type: integer
                    minimum: 2
                    description: Leaves out a pod whose direct owner has fewer pods than this. Not for a Budget.
                    maximum: 2147483647
                    nullable: true
                  withPodDisruptionBudgetOnly:
                    type: boolean
                    description: The pod must be under a PodDisruptionBudget. Not for a Budget.
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).namespaces) ? 1 : 0) + (has(dyn(self).excludeNamespaces) ? 1 : 0) + (has(dyn(self).namespaceSelector) ? 1 : 0) + (has(dyn(self).selector) ? 1 : 0) + (has(dyn(self).annotations) ? 1 : 0) + (has(dyn(self).ownerKinds) ? 1 : 0) + (has(dyn(self).excludeOwnerKinds) ? 1 : 0) + (has(dyn(self).excludePodsWith) ? 1 : 0) + (has(dyn(self).nodeSelector) ? 1 : 0) + (has(dyn(self).readyNodesOnly) ? 1 : 0) + (has(dyn(self).minReplicas) ? 1 : 0) + (has(dyn(self).withPodDisruptionBudgetOnly) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are namespaces,
                    excludeNamespaces, namespaceSelector, selector, annotations, ownerKinds,
                    excludeOwnerKinds, excludePodsWith, nodeSelector, readyNodesOnly, minReplicas,
                    withPodDisruptionBudgetOnly
              groupBy:
                x-kubernetes-preserve-unknown-fields: true
                description: "Workload, Namespace, Node, or {label: KEY}. The limits then hold in each group."
                nullable: true
              oneGroupAtATime:
                type: boolean
                description: >-
                  Removals in progress are all in one group, and the next group starts when that
                  is done.
                nullable: true
              limits:
                type: array
                items:
                  type: object
                  properties:
                    max:
                      description: >-
                        How many at once, as a count or a percentage that rounds up. With per, how many
                        in that time.
                      x-kubernetes-int-or-string: true
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    per:
                      description: Makes it a rate, over a sliding window of this length.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    schedule:
                      description: It is active only from each tick of this cron line, for duration.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    duration:
                      description: How long it is active from each tick, in w, d, h and m.
                      type: string
                      pattern: ^([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?(0s)?$
                      maxLength: 32
                      x-kubernetes-validations:
                      - rule: self.matches('[1-9]')
                        message: must be above zero
                      minLength: 1
                      nullable: true
                    timeZone:
                      description: The IANA time zone of the schedule. The default is UTC.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    from:
                      description: It is active from this timestamp on.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    until:
                      description: It is active before this timestamp.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    reasons:
                      description: >-
                        The rule names, or for nodes the reasons, whose removals it gates. It still
                        counts every removal.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                  required:
                  - max
                  minProperties: 1
                  maxProperties: 1000
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: "size(dyn(self)) == (has(dyn(self).max) ? 1 : 0) + (has(dyn(self).per) ? 1 : 0) + (has(dyn(self).schedule) ? 1 : 0) + (has(dyn(self).duration) ? 1 : 0) + (has(dyn(self).timeZone) ? 1 : 0) + (has(dyn(self).from) ? 1 : 0) + (has(dyn(self).until) ? 1 : 0) + (has(dyn(self).reasons) ? 1 : 0)"
                    message: >-
                      has an unknown key, or a key with no value; the keys here are max, per,
                      schedule, duration, timeZone, from, until, reasons
                description: Every limit that is active must hold.
                maxItems: 64
                minItems: 1
                nullable: true
              onlyDuring:
                type: array
                items:
                  type: object
                  properties:
                    schedule:
                      description: When it opens, as a cron line.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    duration:
                      description: How long it stays open, in w, d, h and m.
                      type: string
                      pattern: ^([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?(0s)?$
                      maxLength: 32
                      x-kubernetes-validations:
                      - rule: self.matches('[1-9]')
                        message: must be above zero
                      minLength: 1
                      nullable: true
                    timeZone:
                      description: The IANA time zone of the schedule. The default is UTC.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    reasons:
                      description: >-
                        The rule names, or for nodes the reasons, that it is for. A removal that no
                        window is for does not wait.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      maxItems: 16
                      minItems: 1
                      nullable: true
                  required:
                  - schedule
                  - duration
                  minProperties: 1
                  maxProperties: 1000
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: "size(dyn(self)) == (has(dyn(self).schedule) ? 1 : 0) + (has(dyn(self).duration) ? 1 : 0) + (has(dyn(self).timeZone) ? 1 : 0) + (has(dyn(self).reasons) ? 1 : 0)"
                    message: >-
                      has an unknown key, or a key with no value; the keys here are schedule,
                      duration, timeZone, reasons
                description: Nothing is removed outside these windows.
                maxItems: 64
                minItems: 1
                nullable: true
              closedWhile:
                type: array
                items:
                  type: object
                  properties:
                    alerts:
                      description: The alerts that close the budget.
                      type: object
                      properties:
                        url:
                          description: >-
                            The address of a Prometheus, or of an Alertmanager, whose silenced and
                            inhibited alerts do not count.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        matchLabels:
                          description: Labels that an alert must have, with their exact values.
                          type: object
                          additionalProperties:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        matchExpressions:
                          description: Requirements that must all hold of an alert's labels.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                description: The label.
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              operator:
                                description: What is asked of it.
                                type: string
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                nullable: true
                              values:
                                description: The values, for In and NotIn.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                  nullable: true
                                minItems: 1
                                maxItems: 1000
                                nullable: true
                            required:
                            - key
                            - operator
                            minProperties: 1
                            maxProperties: 1000
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                              message: >-
                                has an unknown key, or a key with no value; the keys here are key, operator,
                                values
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                        matchNames:
                          description: A regular expression that some part of an alert's name must match.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        ignoreNames:
                          description: A regular expression for the names of alerts that do not count.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        includePending:
                          description: A Prometheus's pending alerts count too.
                          type: boolean
                          nullable: true
                        warmUp:
                          description: >-
                            An Alertmanager that started less than this long ago counts as unreadable. The
                            default is 2m.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                        httpTimeout:
                          description: The time limit for one reading. The default is 10s.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                        caBundle:
                          description: The certificates to trust instead of the system's, in PEM.
                          type: string
                          maxLength: 65536
                          minLength: 1
                          nullable: true
                        tokenSecretRef:
                          description: >-
                            A bearer token. The default key is token, and the Secret's annotation
                            sexton.dev/webhook-url must name the url.
                          type: object
                          properties:
                            name:
                              description: A Secret in Sexton's state namespace.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            key:
                              description: The key in it.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                          required:
                          - name
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).key) ? 1 : 0)"
                            message: has an unknown key, or a key with no value; the keys here are name, key
                      required:
                      - url
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).url) ? 1 : 0) + (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0) + (has(dyn(self).matchNames) ? 1 : 0) + (has(dyn(self).ignoreNames) ? 1 : 0) + (has(dyn(self).includePending) ? 1 : 0) + (has(dyn(self).warmUp) ? 1 : 0) + (has(dyn(self).httpTimeout) ? 1 : 0) + (has(dyn(self).caBundle) ? 1 : 0) + (has(dyn(self).tokenSecretRef) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are url, matchLabels,
                          matchExpressions, matchNames, ignoreNames, includePending, warmUp, httpTimeout,
                          caBundle, tokenSecretRef
                    reasons:
                      description: >-
                        The rule names, or for nodes the reasons, whose removals it holds. Without it,
                        all of them.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      maxItems: 16
                      minItems: 1
                      nullable: true
                  required:
                  - alerts
                  minProperties: 1
                  maxProperties: 1000
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: "size(dyn(self)) == (has(dyn(self).alerts) ? 1 : 0) + (has(dyn(self).reasons) ? 1 : 0)"
                    message: has an unknown key, or a key with no value; the keys here are alerts, reasons
                description: Nothing is removed while any of these has an alert, or cannot be read.
                maxItems: 8
                minItems: 1
                nullable: true
              slotTimeout:
                type: string
                x-kubernetes-int-or-string: true
                description: >-
                  How long a removal may hold its slot. The default is 15m for pods and 1h for
                  nodes.
                format: duration
                minLength: 1
                maxLength: 64
                nullable: true
            required:
            - target
            description: Limits on disruption that every policy shares.
            minProperties: 1
            maxProperties: 1000
            nullable: false
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "size(dyn(self)) == (has(dyn(self).target) ? 1 : 0) + (has(dyn(self).scope) ? 1 : 0) + (has(dyn(self).groupBy) ? 1 : 0) + (has(dyn(self).oneGroupAtATime) ? 1 : 0) + (has(dyn(self).limits) ? 1 : 0) + (has(dyn(self).onlyDuring) ? 1 : 0) + (has(dyn(self).closedWhile) ? 1 : 0) + (has(dyn(self).slotTimeout) ? 1 : 0)"
              message: >-
                has an unknown key, or a key with no value; the keys here are target, scope,
                groupBy, oneGroupAtATime, limits, onlyDuring, closedWhile, slotTimeout
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                type: array
                items:
                  description: A standard Kubernetes condition.
                  type: object
                  properties:
                    type:
                      description: Ready or, of a Maintenance, Complete.
                      type: string
                    status:
                      description: True or False, or Unknown until a controller has seen it.
                      type: string
                    reason:
                      description: Why, as one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                description: Ready says whether the budget is valid, and if not, why.
              allowed:
                type: integer
                minimum: 0
                description: >-
                  How many may be in progress at once now; with groups, in the fullest. Absent if
                  no limit says.
                maximum: 2147483647
              inUse:
                type: integer
                minimum: 0
                description: How many removals are in progress, in all groups.
                maximum: 2147483647
              available:
                type: integer
                minimum: 0
                description: >-
                  How many more may start now; with groups, in the fullest. Absent if there is no
                  limit.
                maximum: 2147483647
              nextChange:
                type: string
                description: When a window next opens or closes, or a full rate next has room.
                format: date-time
              closedWhile:
                type: array
                items:
                  description: What an entry of closedWhile last found.
                  type: object
                  properties:
                    state:
                      description: The budget is closed unless this is Quiet.
                      type: string
                      enum:
                      - Quiet
                      - Firing
                      - Unreadable
                    message:
                      description: Which alerts are firing, or why they cannot be read.
                      type: string
                  required:
                  - state
                  - message
                description: One for each of spec.closedWhile.
              alertsReadTime:
                type: string
                description: The minute in which the controller last read those.
                format: date-time
              groups:
                type: array
                items:
                  description: A budget's numbers in one group.
                  type: object
                  properties:
                    name:
                      description: The group, which is empty without groupBy.
                      type: string
                    limits:
                      description: One for each of spec.limits.
                      type: array
                      items:
                        type: object
                        properties:
                          limit:
                            description: The limit, in words.
                            type: string
                          active:
                            description: Whether it applies now.
                            type: boolean
                          allowed:
                            description: Its max, as a count.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          used:
                            description: In progress or, for a rate, in its window.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                        required:
                        - limit
                        - active
                        - allowed
                        - used
                  required:
                  - name
                  - limits
                description: The numbers of each limit in the 20 fullest groups.
              holders:
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      description: The removed object's namespace.
                      type: string
                    name:
                      description: Its name; for an image run, the node's.
                      type: string
                    workload:
                      description: Its workload.
                      type: string
                    policy:
                      description: The policy that removed it.
                      type: string
                    group:
                      description: Its group, which is empty without groupBy.
                      type: string
                    since:
                      description: When it took the slot.
                      type: string
                      format: date-time
                  required:
                  - namespace
                  - name
                  - workload
                  - policy
                  - group
                  - since
                description: The 20 oldest removals in progress.
            description: What the budget allows, and what is in use.
            default:
              conditions:
              - type: Ready
                status: Unknown
                reason: NoController
                message: "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`"
                observedGeneration: 0
                lastTransitionTime: "1970-01-01T00:00:00Z"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagepolicies.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: ImagePolicy
    plural: imagepolicies
    singular: imagepolicy
    categories:
    - sexton
    shortNames: []
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
      priority: 0
    - name: Last-Run
      type: string
      jsonPath: .status.lastRun.name
      priority: 0
    - name: Result
      type: string
      jsonPath: .status.lastRun.phase
      priority: 0
    - name: Next-Run
      type: string
      jsonPath: .status.nextRun
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Which container images to remove from nodes, and when.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: "size(dyn(self)) == (has(dyn(self).apiVersion) ? 1 : 0) + (has(dyn(self).kind) ? 1 : 0) + (has(dyn(self).metadata) ? 1 : 0) + (has(dyn(self).spec) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0)"
          message: >-
            has an unknown key, or a key with no value; the keys here are apiVersion, kind,
            metadata, spec, status
        properties:
          spec:
            type: object
            properties:
              schedule:
                type: string
                description: >-
                  When to run, as a cron line or @every. Without it, once for each change of the
                  spec.
                minLength: 1
                maxLength: 4096
                nullable: true
              timeZone:
                type: string
                description: The IANA time zone of the schedule. The default is UTC.
                minLength: 1
                maxLength: 4096
                nullable: true
              rules:
                type: array
                items:
                  description: Every field of a rule must match. A list matches when any entry does.
                  type: object
                  properties:
                    name:
                      description: Shown in plans, Events and metrics. The default is rule-1, rule-2 and so on.
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    names:
                      description: Tags, digests or ids, such as alpine:3.7. * and ? are wildcards.
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      minItems: 1
                      maxItems: 1000
                      nullable: true
                    unused:
                      description: True matches every image that nothing uses.
                      type: boolean
                      nullable: true
                    unusedFor:
                      description: Nothing on the node has used the image for this long.
                      type: string
                      x-kubernetes-int-or-string: true
                      format: duration
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    vulnerable:
                      description: A scanner finds vulnerabilities in it.
                      type: object
                      properties:
                        scanner:
                          description: >-
                            Trivy, which is the default, Grype, or a name from the controller's
                            configuration.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        severities:
                          description: "The severities that count: a set, not a threshold. The default is CRITICAL and HIGH."
                          type: array
                          items:
                            description: How bad a vulnerability is. The worst sorts first.
                            type: string
                            enum:
                            - CRITICAL
                            - HIGH
                            - MEDIUM
                            - LOW
                            - NEGLIGIBLE
                            - UNKNOWN
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                        ignoreUnfixed:
                          description: Only findings with a fix count.
                          type: boolean
                          nullable: true
                        ignoreStatuses:
                          description: Findings with these statuses do not count.
                          type: array
                          items:
                            description: What the package's vendor says of a vulnerability.
                            type: string
                            enum:
                            - unknown
                            - not_affected
                            - affected
                            - fixed
                            - under_investigation
                            - will_not_fix
                            - fix_deferred
                            - end_of_life
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                        endOfLife:
                          description: An operating system past its end of life counts too, whatever the findings.
                          type: boolean
                          nullable: true
                        timeout:
                          description: >-
                            The time limit for one image, with any download of the database. The default is
                            10m.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).scanner) ? 1 : 0) + (has(dyn(self).severities) ? 1 : 0) + (has(dyn(self).ignoreUnfixed) ? 1 : 0) + (has(dyn(self).ignoreStatuses) ? 1 : 0) + (has(dyn(self).endOfLife) ? 1 : 0) + (has(dyn(self).timeout) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are scanner,
                          severities, ignoreUnfixed, ignoreStatuses, endOfLife, timeout
                  minProperties: 1
                  maxProperties: 1000
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).names) ? 1 : 0) + (has(dyn(self).unused) ? 1 : 0) + (has(dyn(self).unusedFor) ? 1 : 0) + (has(dyn(self).vulnerable) ? 1 : 0)"
                    message: >-
                      has an unknown key, or a key with no value; the keys here are name, names,
                      unused, unusedFor, vulnerable
                description: An image that nothing uses is removed when any one rule matches it.
                maxItems: 64
                minItems: 1
                nullable: true
              keep:
                type: array
                items:
                  type: string
                  minLength: 1
                  maxLength: 4096
                  nullable: true
                description: Images that this policy leaves, by any of their names. * and ? are wildcards.
                minItems: 1
                maxItems: 1000
                nullable: true
              allow:
                type: array
                items:
                  type: string
                  enum:
                  - LocalImage
                  nullable: true
                description: >-
                  Protections to lift. LocalImage holds an image that was imported or built on
                  the node.
                minItems: 1
                maxItems: 1000
                nullable: true
              nodes:
                type: object
                description: The nodes to clean. Without it, all that run Linux.
                properties:
                  include:
                    type: array
                    items:
                      type: object
                      properties:
                        matchLabels:
                          description: Labels and their exact values.
                          type: object
                          additionalProperties:
                            type: string
                            minLength: 0
                            maxLength: 4096
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        matchExpressions:
                          description: Requirements that must all hold.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                description: The label.
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              operator:
                                description: What is asked of it.
                                type: string
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                nullable: true
                              values:
                                description: The values, for In and NotIn.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                  nullable: true
                                minItems: 1
                                maxItems: 1000
                                nullable: true
                            required:
                            - key
                            - operator
                            minProperties: 1
                            maxProperties: 1000
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                              message: >-
                                has an unknown key, or a key with no value; the keys here are key, operator,
                                values
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are matchLabels,
                          matchExpressions
                    description: Only nodes that match one of these selectors.
                    maxItems: 16
                    minItems: 1
                    nullable: true
                  exclude:
                    type: array
                    items:
                      type: object
                      properties:
                        matchLabels:
                          description: Labels and their exact values.
                          type: object
                          additionalProperties:
                            type: string
                            minLength: 0
                            maxLength: 4096
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        matchExpressions:
                          description: Requirements that must all hold.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                description: The label.
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              operator:
                                description: What is asked of it.
                                type: string
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                nullable: true
                              values:
                                description: The values, for In and NotIn.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                  nullable: true
                                minItems: 1
                                maxItems: 1000
                                nullable: true
                            required:
                            - key
                            - operator
                            minProperties: 1
                            maxProperties: 1000
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                              message: >-
                                has an unknown key, or a key with no value; the keys here are key, operator,
                                values
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are matchLabels,
                          matchExpressions
                    description: No node that matches one of these selectors.
                    maxItems: 16
                    minItems: 1
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).include) ? 1 : 0) + (has(dyn(self).exclude) ? 1 : 0)"
                  message: has an unknown key, or a key with no value; the keys here are include, exclude
              worker:
                type: object
                description: How the worker on each node runs.
                properties:
                  timeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: The time limit for one node. The default is 10m, or 1h with a scanner.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  retries:
                    type: integer
                    minimum: 0
                    description: >-
                      How often a worker that was turned away, evicted or lost is replaced. The
                      default is 2.
                    maximum: 10
                    nullable: true
                  tolerations:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The taint's key. Without it, all keys.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        operator:
                          description: Equal, which is the default, or Exists.
                          type: string
                          enum:
                          - Equal
                          - Exists
                          nullable: true
                        value:
                          description: The taint's value, for Equal.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        effect:
                          description: The taint's effect. Without it, all effects.
                          type: string
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).value) ? 1 : 0) + (has(dyn(self).effect) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are key, operator,
                          value, effect
                    description: The taints to tolerate. Nodes with others are skipped. The default is all.
                    maxItems: 64
                    minItems: 1
                    nullable: true
                  resources:
                    type: object
                    description: Replaces the default requests and limits.
                    properties:
                      requests:
                        type: object
                        description: What the kubelet must have free.
                        properties:
                          cpu:
                            x-kubernetes-int-or-string: true
                            description: Cores, such as 100m.
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          memory:
                            x-kubernetes-int-or-string: true
                            description: Memory, such as 64Mi.
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          ephemeral-storage:
                            x-kubernetes-int-or-string: true
                            description: Scratch space, in which scanners unpack images.
                            minLength: 1
                            maxLength: 64
                            nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: "size(dyn(self)) == (has(dyn(self).cpu) ? 1 : 0) + (has(dyn(self).memory) ? 1 : 0) + (has(dyn(self).ephemeral__dash__storage) ? 1 : 0)"
                          message: >-
                            has an unknown key, or a key with no value; the keys here are cpu, memory,
                            ephemeral-storage
                      limits:
                        type: object
                        description: What the worker may use.
                        properties:
                          cpu:
                            x-kubernetes-int-or-string: true
                            description: Cores, such as 100m.
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          memory:
                            x-kubernetes-int-or-string: true
                            description: Memory, such as 64Mi.
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          ephemeral-storage:
                            x-kubernetes-int-or-string: true
                            description: Scratch space, in which scanners unpack images.
                            minLength: 1
                            maxLength: 64
                            nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: "size(dyn(self)) == (has(dyn(self).cpu) ? 1 : 0) + (has(dyn(self).memory) ? 1 : 0) + (has(dyn(self).ephemeral__dash__storage) ? 1 : 0)"
                          message: >-
                            has an unknown key, or a key with no value; the keys here are cpu, memory,
                            ephemeral-storage
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).requests) ? 1 : 0) + (has(dyn(self).limits) ? 1 : 0)"
                      message: has an unknown key, or a key with no value; the keys here are requests, limits
                  priorityClassName:
                    type: string
                    description: >-
                      The worker's priority. A system-critical class lets the kubelet evict workloads
                      for it.
                    minLength: 1
                    maxLength: 4096
                    nullable: true
                  imagePullSecrets:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                      required:
                      - name
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0)"
                        message: has an unknown key, or a key with no value; the keys here are name
                    description: Secrets in the workers' namespace to pull the worker's image with.
                    maxItems: 64
                    minItems: 1
                    nullable: true
                  labels:
                    type: object
                    description: Labels to add to the worker's pod.
                    additionalProperties:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).timeout) ? 1 : 0) + (has(dyn(self).retries) ? 1 : 0) + (has(dyn(self).tolerations) ? 1 : 0) + (has(dyn(self).resources) ? 1 : 0) + (has(dyn(self).priorityClassName) ? 1 : 0) + (has(dyn(self).imagePullSecrets) ? 1 : 0) + (has(dyn(self).labels) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are timeout, retries,
                    tolerations, resources, priorityClassName, imagePullSecrets, labels
              successRatio:
                type: number
                description: The share of visited nodes that must succeed for a run to. The default is 1.
                minimum: 0
                maximum: 1
                nullable: true
              cleanup:
                type: object
                description: What is kept after a run.
                properties:
                  delayOnSuccess:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: >-
                      How long workers and their logs are kept after a run that succeeded. The
                      default is 0s.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  delayOnFailure:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: The same after a run that failed. The default is 24h.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  keepRuns:
                    type: integer
                    minimum: 1
                    description: How many finished ImageRuns are kept. The default is 5.
                    maximum: 100
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).delayOnSuccess) ? 1 : 0) + (has(dyn(self).delayOnFailure) ? 1 : 0) + (has(dyn(self).keepRuns) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are delayOnSuccess,
                    delayOnFailure, keepRuns
              dryRun:
                type: boolean
                description: Runs the workers and reports what they would remove, and removes nothing.
                nullable: true
              suspend:
                type: boolean
                description: Switches the policy off, and cancels its run.
                nullable: true
            required:
            - rules
            description: Which container images to remove from nodes, and when.
            minProperties: 1
            maxProperties: 1000
            nullable: false
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "size(dyn(self)) == (has(dyn(self).schedule) ? 1 : 0) + (has(dyn(self).timeZone) ? 1 : 0) + (has(dyn(self).rules) ? 1 : 0) + (has(dyn(self).keep) ? 1 : 0) + (has(dyn(self).allow) ? 1 : 0) + (has(dyn(self).nodes) ? 1 : 0) + (has(dyn(self).worker) ? 1 : 0) + (has(dyn(self).successRatio) ? 1 : 0) + (has(dyn(self).cleanup) ? 1 : 0) + (has(dyn(self).dryRun) ? 1 : 0) + (has(dyn(self).suspend) ? 1 : 0)"
              message: >-
                has an unknown key, or a key with no value; the keys here are schedule,
                timeZone, rules, keep, allow, nodes, worker, successRatio, cleanup, dryRun, suspend;
                onlyDuring, limits, groupBy belong in a Budget
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                type: array
                items:
                  description: A standard Kubernetes condition.
                  type: object
                  properties:
                    type:
                      description: Ready or, of a Maintenance, Complete.
                      type: string
                    status:
                      description: True or False, or Unknown until a controller has seen it.
                      type: string
                    reason:
                      description: Why, as one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                description: Ready says whether the policy is in force, and if not, why.
              lastRun:
                type: object
                properties:
                  name:
                    type: string
                    description: The ImageRun's name.
                  phase:
                    type: string
                    enum:
                    - Running
                    - Succeeded
                    - Failed
                    - NoNodes
                    - Cancelled
                    description: Running, Succeeded, Failed, NoNodes or Cancelled.
                  message:
                    type: string
                    description: The outcome, or what the run is waiting for.
                required:
                - name
                - phase
                - message
                description: Its newest ImageRun.
              nextRun:
                type: string
                description: The schedule's next tick.
                format: date-time
            description: What the controller last made of the policy.
            default:
              conditions:
              - type: Ready
                status: Unknown
                reason: NoController
                message: "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`"
                observedGeneration: 0
                lastTransitionTime: "1970-01-01T00:00:00Z"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepolicies.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: NodePolicy
    plural: nodepolicies
    singular: nodepolicy
    categories:
    - sexton
    shortNames: []
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Nodes
      type: integer
      jsonPath: .status.nodes.total
      priority: 0
    - name: Leaving
      type: integer
      jsonPath: .status.nodes.leaving
      priority: 0
    - name: Deferred
      type: integer
      jsonPath: .status.nodes.deferred
      priority: 0
    - name: Blocked
      type: integer
      jsonPath: .status.nodes.blocked
      priority: 0
    - name: Removed
      type: integer
      jsonPath: .status.removed
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Waiting
      type: integer
      jsonPath: .status.nodes.waiting
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Which nodes to retire, reboot or launch, and how.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: "size(dyn(self)) == (has(dyn(self).apiVersion) ? 1 : 0) + (has(dyn(self).kind) ? 1 : 0) + (has(dyn(self).metadata) ? 1 : 0) + (has(dyn(self).spec) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0)"
          message: >-
            has an unknown key, or a key with no value; the keys here are apiVersion, kind,
            metadata, spec, status
        properties:
          spec:
            type: object
            properties:
              selector:
                type: object
                description: The nodes of its pool. Without it, all but those of the control plane.
                properties:
                  matchLabels:
                    type: object
                    description: Labels and their exact values.
                    additionalProperties:
                      type: string
                      minLength: 0
                      maxLength: 4096
                      nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The label.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        operator:
                          description: What is asked of it.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          nullable: true
                        values:
                          description: The values, for In and NotIn.
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                      required:
                      - key
                      - operator
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are key, operator,
                          values
                    description: Requirements that must all hold.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are matchLabels,
                    matchExpressions
              controlPlane:
                type: boolean
                description: Lets the pool have control-plane nodes.
                nullable: true
              expireAfter:
                type: string
                x-kubernetes-int-or-string: true
                description: Replaces a node this long after its creation.
                format: duration
                minLength: 1
                maxLength: 64
                nullable: true
              empty:
                type: object
                description: Removes a node that runs nothing but DaemonSet and mirror pods.
                properties:
                  after:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: How long it must have been empty.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                required:
                - after
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).after) ? 1 : 0)"
                  message: has an unknown key, or a key with no value; the keys here are after
              underutilized:
                type: object
                description: Removes a node whose pods fit on the others.
                properties:
                  after:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: How long no pod must have come or gone.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  below:
                    x-kubernetes-int-or-string: true
                    description: >-
                      Only if its pods request less than this percentage of its CPU, its memory and
                      each extended resource. DaemonSets' pods do not count.
                    minLength: 1
                    maxLength: 64
                    nullable: true
                required:
                - after
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).after) ? 1 : 0) + (has(dyn(self).below) ? 1 : 0)"
                  message: has an unknown key, or a key with no value; the keys here are after, below
              drift:
                type: object
                description: Replaces a node that differs from this in any way.
                properties:
                  kubeletVersion:
                    type: string
                    description: >-
                      The wanted version, such as v1.34.3, or v1.34 for any patch. Vendor suffixes
                      are ignored.
                    minLength: 1
                    maxLength: 4096
                    nullable: true
                  osImage:
                    type: string
                    description: The wanted status.nodeInfo.osImage, exactly.
                    minLength: 1
                    maxLength: 4096
                    nullable: true
                  labels:
                    type: object
                    description: The wanted labels.
                    additionalProperties:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                  expression:
                    type: string
                    description: A CEL expression about `node` that is true if it has drifted.
                    minLength: 1
                    maxLength: 4096
                    nullable: true
                  provider:
                    type: boolean
                    description: "Also a node that its provider calls outdated: a NodeClaim that is Drifted, or a Machine that is not UpToDate."
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).kubeletVersion) ? 1 : 0) + (has(dyn(self).osImage) ? 1 : 0) + (has(dyn(self).labels) ? 1 : 0) + (has(dyn(self).expression) ? 1 : 0) + (has(dyn(self).provider) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are kubeletVersion,
                    osImage, labels, expression, provider
              repair:
                type: object
                description: Replaces a node that is broken.
                properties:
                  conditions:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          description: The condition's type, such as Ready.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        status:
                          description: The status that means trouble.
                          type: string
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          nullable: true
                        for:
                          description: How long it must have lasted.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                      required:
                      - type
                      - status
                      - for
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).type) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0)"
                        message: has an unknown key, or a key with no value; the keys here are type, status, for
                    description: A node is broken once any of these has lasted.
                    maxItems: 64
                    minItems: 1
                    nullable: true
                  maxUnhealthy:
                    x-kubernetes-int-or-string: true
                    description: >-
                      Repair stops while more of the pool than this has any of them, or of the
                      cluster than this and 20%. The default is 20%.
                    minLength: 1
                    maxLength: 64
                    nullable: true
                required:
                - conditions
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).conditions) ? 1 : 0) + (has(dyn(self).maxUnhealthy) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are conditions,
                    maxUnhealthy
              reboot:
                type: object
                description: Drains and reboots a node that needs it, and puts it back.
                properties:
                  sentinel:
                    type: boolean
                    description: >-
                      A node needs a reboot while its agent sees the sentinel file, whose path is set
                      where Sexton is installed.
                    nullable: true
                  conditions:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          description: The condition's type, such as KernelDeadlock.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        status:
                          description: The status that counts. The default is "True".
                          type: string
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          nullable: true
                        for:
                          description: How long it must have lasted. The default is 0s.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                      required:
                      - type
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).type) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0)"
                        message: has an unknown key, or a key with no value; the keys here are type, status, for
                    description: Or once any of these has lasted.
                    maxItems: 64
                    minItems: 1
                    nullable: true
                  maxUnhealthy:
                    x-kubernetes-int-or-string: true
                    description: >-
                      Reboots stop while more of the pool than this has any of the conditions. The
                      default is 20%.
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  blockingPods:
                    type: array
                    items:
                      type: object
                      properties:
                        matchLabels:
                          description: Labels and their exact values.
                          type: object
                          additionalProperties:
                            type: string
                            minLength: 0
                            maxLength: 4096
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        matchExpressions:
                          description: Requirements that must all hold.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                description: The label.
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              operator:
                                description: What is asked of it.
                                type: string
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                nullable: true
                              values:
                                description: The values, for In and NotIn.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                  nullable: true
                                minItems: 1
                                maxItems: 1000
                                nullable: true
                            required:
                            - key
                            - operator
                            minProperties: 1
                            maxProperties: 1000
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                              message: >-
                                has an unknown key, or a key with no value; the keys here are key, operator,
                                values
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are matchLabels,
                          matchExpressions
                    description: A node is not rebooted while it has a pod that any of these selects.
                    maxItems: 16
                    minItems: 1
                    nullable: true
                  timeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: How long a node has to come back, before it halts its pool. The default is 30m.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  pause:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: >-
                      How long a rebooted node keeps its slot after its workloads are Ready again.
                      The default is 0s.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).sentinel) ? 1 : 0) + (has(dyn(self).conditions) ? 1 : 0) + (has(dyn(self).maxUnhealthy) ? 1 : 0) + (has(dyn(self).blockingPods) ? 1 : 0) + (has(dyn(self).timeout) ? 1 : 0) + (has(dyn(self).pause) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are sentinel,
                    conditions, maxUnhealthy, blockingPods, timeout, pause
              interruption:
                type: object
                description: Drains a node that its cloud is about to take. {} is enough.
                properties:
                  taints:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      nullable: true
                    description: The keys of taints that say that a node will be taken.
                    maxItems: 64
                    minItems: 1
                    nullable: true
                  conditions:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          description: The condition's type, such as KernelDeadlock.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        status:
                          description: The status that counts. The default is "True".
                          type: string
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          nullable: true
                        for:
                          description: How long it must have lasted. The default is 0s.
                          type: string
                          x-kubernetes-int-or-string: true
                          format: duration
                          minLength: 1
                          maxLength: 64
                          nullable: true
                      required:
                      - type
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).type) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0)"
                        message: has an unknown key, or a key with no value; the keys here are type, status, for
                    description: The conditions that say so.
                    maxItems: 64
                    minItems: 1
                    nullable: true
                  advice:
                    type: object
                    description: The signals that say only that it may be taken. Such a drain obeys the budgets.
                    properties:
                      taints:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        description: The keys of such taints.
                        maxItems: 64
                        minItems: 1
                        nullable: true
                      conditions:
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              description: The condition's type, such as KernelDeadlock.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            status:
                              description: The status that counts. The default is "True".
                              type: string
                              enum:
                              - "True"
                              - "False"
                              - Unknown
                              nullable: true
                            for:
                              description: How long it must have lasted. The default is 0s.
                              type: string
                              x-kubernetes-int-or-string: true
                              format: duration
                              minLength: 1
                              maxLength: 64
                              nullable: true
                          required:
                          - type
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).type) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0) + (has(dyn(self).__for__) ? 1 : 0)"
                            message: has an unknown key, or a key with no value; the keys here are type, status, for
                        description: Such conditions.
                        maxItems: 64
                        minItems: 1
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).taints) ? 1 : 0) + (has(dyn(self).conditions) ? 1 : 0)"
                      message: has an unknown key, or a key with no value; the keys here are taints, conditions
                  builtIn:
                    type: boolean
                    description: >-
                      Heeds the signals of AWS, GKE and AKS. The default is true, unless it has
                      signals of its own.
                    nullable: true
                  maxUnhealthy:
                    x-kubernetes-int-or-string: true
                    description: >-
                      Its conditions stop counting while more of the pool than this has any of them.
                      The default is 20%.
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  forceAfter:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: >-
                      This long into the drain of a node that will be taken, deletes the pods that
                      have yet to move, past any PodDisruptionBudget.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                minProperties: 0
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).taints) ? 1 : 0) + (has(dyn(self).conditions) ? 1 : 0) + (has(dyn(self).advice) ? 1 : 0) + (has(dyn(self).builtIn) ? 1 : 0) + (has(dyn(self).maxUnhealthy) ? 1 : 0) + (has(dyn(self).forceAfter) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are taints,
                    conditions, advice, builtIn, maxUnhealthy, forceAfter
              minNodes:
                type: integer
                minimum: 0
                description: The pool keeps at least this many nodes in service.
                maximum: 2147483647
                nullable: true
              drain:
                type: object
                description: How a node is emptied.
                properties:
                  timeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: After this long the drain is undone. The default is 1h.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  volumeTimeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: >-
                      How long volumes have to detach before the node goes regardless. The default is
                      5m.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  allow:
                    type: array
                    items:
                      type: string
                      enum:
                      - Ownerless
                      - ActiveJob
                      - LocalData
                      - Pinned
                      - NoRoom
                      - Tolerating
                      - Quorum
                      nullable: true
                    description: >-
                      The protections that do not block a drain. A Pinned pod then goes with its
                      node. Quorum is lifted only for a node that is to come back.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  maxUnavailable:
                    x-kubernetes-int-or-string: true
                    description: >-
                      How many replicas of a workload all drains together may have down. Without a
                      PodDisruptionBudget, the default is 10%, rounded down, at least 1, and 1 for a
                      StatefulSet.
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  surge:
                    type: boolean
                    description: >-
                      Restarts a Deployment of one replica instead of evicting it, so that its new
                      pod starts first. The default is true.
                    nullable: true
                  force:
                    type: boolean
                    description: >-
                      From the timeout on, deletes the pods that have yet to move, past any
                      PodDisruptionBudget.
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).timeout) ? 1 : 0) + (has(dyn(self).volumeTimeout) ? 1 : 0) + (has(dyn(self).allow) ? 1 : 0) + (has(dyn(self).maxUnavailable) ? 1 : 0) + (has(dyn(self).surge) ? 1 : 0) + (has(dyn(self).force) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are timeout,
                    volumeTimeout, allow, maxUnavailable, surge, force
              steer:
                type: boolean
                description: >-
                  Taints nodes that are due to be replaced or rebooted PreferNoSchedule, so that
                  new pods go elsewhere.
                nullable: true
              launch:
                type: object
                description: "Launches nodes: for pods that fit nowhere, and as successors before a drain. {} is enough."
                properties:
                  requirements:
                    type: object
                    description: Only offerings with these labels. They must match the pool's selector too.
                    properties:
                      matchLabels:
                        type: object
                        description: Labels and their exact values.
                        additionalProperties:
                          type: string
                          minLength: 0
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label.
                              type: string
                              minLength: 1
                              maxLength: 4096
                              nullable: true
                            operator:
                              description: What is asked of it.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              nullable: true
                            values:
                              description: The values, for In and NotIn.
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              minItems: 1
                              maxItems: 1000
                              nullable: true
                          required:
                          - key
                          - operator
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                            message: >-
                              has an unknown key, or a key with no value; the keys here are key, operator,
                              values
                        description: Requirements that must all hold.
                        minItems: 1
                        maxItems: 1000
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are matchLabels,
                        matchExpressions
                  weight:
                    type: integer
                    minimum: 0
                    description: >-
                      Pods go to the policy with the highest weight that has a node for them. The
                      default is 0.
                    maximum: 100
                    nullable: true
                  limits:
                    type: object
                    maxProperties: 32
                    description: >-
                      The most that the pool may have of nodes, cpu, memory or any other allocatable
                      resource.
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                      minLength: 1
                      maxLength: 64
                      nullable: true
                    minProperties: 1
                    nullable: true
                  batch:
                    type: object
                    description: How long pods are gathered before nodes are chosen for them.
                    properties:
                      idle:
                        type: string
                        x-kubernetes-int-or-string: true
                        description: Until no new pod has come for this long. The default is 2s.
                        format: duration
                        minLength: 1
                        maxLength: 64
                        nullable: true
                      max:
                        type: string
                        x-kubernetes-int-or-string: true
                        description: Or until the first has waited this long. The default is 10s.
                        format: duration
                        minLength: 1
                        maxLength: 64
                        nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).idle) ? 1 : 0) + (has(dyn(self).max) ? 1 : 0)"
                      message: has an unknown key, or a key with no value; the keys here are idle, max
                    - rule: "!(has(self.idle) && type(self.idle) == string && self.idle.matches('^[0-9][0-9.hms]*[hms]$')) || (has(self.max) ? !(type(self.max) == string && self.max.matches('^[0-9][0-9.hms]*[hms]$')) || duration(self.idle) <= duration(self.max) : duration(self.idle) <= duration('10s'))"
                      message: idle must not be above max, whose default is 10s
                  timeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: >-
                      How long a node has to be Ready. Its offering is then backed off. The default
                      is 15m.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  minSaving:
                    x-kubernetes-int-or-string: true
                    description: >-
                      The least that swapping underused nodes for a cheaper one must save. The
                      default is 10%.
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  allow:
                    type: array
                    items:
                      type: string
                      enum:
                      - OtherAutoscaler
                      nullable: true
                    description: >-
                      OtherAutoscaler launches for pending pods although another autoscaler may do so
                      too.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  instanceTypes:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The value of the label node.kubernetes.io/instance-type.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        allocatable:
                          description: "What pods can have of such a node: at least cpu and memory. The default for pods is 110."
                          type: object
                          maxProperties: 32
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            minLength: 1
                            maxLength: 64
                            nullable: true
                          minProperties: 1
                          nullable: true
                        price:
                          description: What one costs an hour, such as "0.098".
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        labels:
                          description: >-
                            Its other labels, such as kubernetes.io/arch or karpenter.sh/capacity-type. The
                            price is only for nodes that have them.
                          type: object
                          maxProperties: 32
                          additionalProperties:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minProperties: 1
                          nullable: true
                      required:
                      - name
                      - allocatable
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).allocatable) ? 1 : 0) + (has(dyn(self).price) ? 1 : 0) + (has(dyn(self).labels) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are name,
                          allocatable, price, labels
                    description: "For the provider karpenter: the instance types that it may launch besides those that a NodePool has now, and their prices."
                    maxItems: 256
                    minItems: 1
                    nullable: true
                minProperties: 0
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).requirements) ? 1 : 0) + (has(dyn(self).weight) ? 1 : 0) + (has(dyn(self).limits) ? 1 : 0) + (has(dyn(self).batch) ? 1 : 0) + (has(dyn(self).timeout) ? 1 : 0) + (has(dyn(self).minSaving) ? 1 : 0) + (has(dyn(self).allow) ? 1 : 0) + (has(dyn(self).instanceTypes) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are requirements,
                    weight, limits, batch, timeout, minSaving, allow, instanceTypes
              removeFirst:
                type: boolean
                description: >-
                  Drains an expired or drifted node whose pods fit nowhere, if the pool cannot
                  grow. They wait for its successor.
                nullable: true
              provider:
                type: object
                description: >-
                  Who takes a drained node away. Name exactly one. reboot and interruption need
                  none.
                properties:
                  clusterAPI:
                    type: object
                    description: Deletes the node's Machine to replace it, or lowers its MachineDeployment.
                    properties:
                      namespace:
                        type: string
                        description: The namespace of the Machines. Without it, all are searched.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      kubeconfigSecretRef:
                        type: object
                        description: The kubeconfig of a separate management cluster. The default key is value.
                        properties:
                          name:
                            type: string
                            description: A Secret in Sexton's state namespace.
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          key:
                            type: string
                            description: The key in it.
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                        required:
                        - name
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).key) ? 1 : 0)"
                          message: has an unknown key, or a key with no value; the keys here are name, key
                    minProperties: 0
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).__namespace__) ? 1 : 0) + (has(dyn(self).kubeconfigSecretRef) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are namespace,
                        kubeconfigSecretRef
                  aws:
                    type: object
                    description: >-
                      Terminates the node's instance in its Auto Scaling group, and launches by
                      raising a group.
                    properties:
                      region:
                        type: string
                        description: Such as eu-west-1. The default is that of AWS_REGION, or of the profile.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      tags:
                        type: object
                        maxProperties: 4
                        description: >-
                          The tags that its groups must have. Without them, the groups are those of the
                          cluster's nodes, and those tagged for the same cluster.
                        additionalProperties:
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        minProperties: 1
                        nullable: true
                    minProperties: 0
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).region) ? 1 : 0) + (has(dyn(self).tags) ? 1 : 0)"
                      message: has an unknown key, or a key with no value; the keys here are region, tags
                  clusterAutoscaler:
                    type: object
                    description: >-
                      Leaves the drained node for Cluster Autoscaler to take, and puts it back if
                      that does not happen.
                    properties:
                      namespace:
                        type: string
                        description: The namespace of its status ConfigMap. The default is kube-system.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      statusConfigMap:
                        type: string
                        description: The name of that ConfigMap. The default is cluster-autoscaler-status.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      groupLabel:
                        type: string
                        description: >-
                          The node label whose value is the name of the node's group. Without it, Sexton
                          goes by how each cloud names them.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      utilizationThreshold:
                        x-kubernetes-int-or-string: true
                        description: >-
                          It takes no node whose DaemonSets request more than this percentage. The
                          default is "50%".
                        minLength: 1
                        maxLength: 64
                        nullable: true
                    minProperties: 0
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).__namespace__) ? 1 : 0) + (has(dyn(self).statusConfigMap) ? 1 : 0) + (has(dyn(self).groupLabel) ? 1 : 0) + (has(dyn(self).utilizationThreshold) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are namespace,
                        statusConfigMap, groupLabel, utilizationThreshold
                  webhook:
                    type: object
                    description: Calls an HTTP service.
                    properties:
                      url:
                        type: string
                        description: Where each drained node and each launch is posted, and offerings are read from.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      httpTimeout:
                        type: string
                        x-kubernetes-int-or-string: true
                        description: The time limit for one request. The default is 10s.
                        format: duration
                        minLength: 1
                        maxLength: 64
                        nullable: true
                      caBundle:
                        type: string
                        description: The certificates to trust instead of the system's, in PEM.
                        maxLength: 65536
                        minLength: 1
                        nullable: true
                      tokenSecretRef:
                        type: object
                        description: A bearer token. The default key is token.
                        properties:
                          name:
                            type: string
                            description: A Secret in Sexton's state namespace.
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          key:
                            type: string
                            description: The key in it.
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                        required:
                        - name
                        minProperties: 1
                        maxProperties: 1000
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).key) ? 1 : 0)"
                          message: has an unknown key, or a key with no value; the keys here are name, key
                    required:
                    - url
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).url) ? 1 : 0) + (has(dyn(self).httpTimeout) ? 1 : 0) + (has(dyn(self).caBundle) ? 1 : 0) + (has(dyn(self).tokenSecretRef) ? 1 : 0)"
                      message: >-
                        has an unknown key, or a key with no value; the keys here are url, httpTimeout,
                        caBundle, tokenSecretRef
                  karpenter:
                    type: object
                    description: Deletes the node's NodeClaim, and launches a successor by making one.
                    minProperties: 0
                    properties: {}
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: size(dyn(self)) == 0
                      message: has an unknown key, or a key with no value; there are none here
                  deleteNode:
                    type: object
                    description: Deletes the Node object, and nothing else.
                    minProperties: 0
                    properties: {}
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: size(dyn(self)) == 0
                      message: has an unknown key, or a key with no value; there are none here
                  cordon:
                    type: object
                    description: Leaves the node drained and cordoned.
                    minProperties: 0
                    properties: {}
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: size(dyn(self)) == 0
                      message: has an unknown key, or a key with no value; there are none here
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).clusterAPI) ? 1 : 0) + (has(dyn(self).aws) ? 1 : 0) + (has(dyn(self).clusterAutoscaler) ? 1 : 0) + (has(dyn(self).webhook) ? 1 : 0) + (has(dyn(self).karpenter) ? 1 : 0) + (has(dyn(self).deleteNode) ? 1 : 0) + (has(dyn(self).cordon) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are clusterAPI, aws,
                    clusterAutoscaler, webhook, karpenter, deleteNode, cordon
                - rule: size(dyn(self)) == 1
                  message: must name exactly one provider
              dryRun:
                type: boolean
                description: Reports what it would remove, and touches nothing.
                nullable: true
              suspend:
                type: boolean
                description: Switches the policy off, and undoes its drains.
                nullable: true
            description: Which nodes to retire, reboot or launch, and how.
            minProperties: 1
            maxProperties: 1000
            nullable: false
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "size(dyn(self)) == (has(dyn(self).selector) ? 1 : 0) + (has(dyn(self).controlPlane) ? 1 : 0) + (has(dyn(self).expireAfter) ? 1 : 0) + (has(dyn(self).empty) ? 1 : 0) + (has(dyn(self).underutilized) ? 1 : 0) + (has(dyn(self).drift) ? 1 : 0) + (has(dyn(self).repair) ? 1 : 0) + (has(dyn(self).reboot) ? 1 : 0) + (has(dyn(self).interruption) ? 1 : 0) + (has(dyn(self).minNodes) ? 1 : 0) + (has(dyn(self).drain) ? 1 : 0) + (has(dyn(self).steer) ? 1 : 0) + (has(dyn(self).launch) ? 1 : 0) + (has(dyn(self).removeFirst) ? 1 : 0) + (has(dyn(self).provider) ? 1 : 0) + (has(dyn(self).dryRun) ? 1 : 0) + (has(dyn(self).suspend) ? 1 : 0)"
              message: >-
                has an unknown key, or a key with no value; the keys here are selector,
                controlPlane, expireAfter, empty, underutilized, drift, repair, reboot, interruption,
                minNodes, drain, steer, launch, removeFirst, provider, dryRun, suspend; onlyDuring,
                limits, groupBy belong in a Budget
            - rule: >-
                has(dyn(self).provider) || !(has(dyn(self).expireAfter) || has(dyn(self).empty)
                || has(dyn(self).underutilized) || has(dyn(self).drift) || has(dyn(self).repair)
                || has(dyn(self).launch))
              message: needs a provider, unless it has only reboot and interruption
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                type: array
                items:
                  description: A standard Kubernetes condition.
                  type: object
                  properties:
                    type:
                      description: Ready or, of a Maintenance, Complete.
                      type: string
                    status:
                      description: True or False, or Unknown until a controller has seen it.
                      type: string
                    reason:
                      description: Why, as one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                description: Ready says whether the policy is in force, and if not, why.
              nodes:
                type: object
                properties:
                  total:
                    type: integer
                    minimum: 0
                    description: All of them.
                    maximum: 2147483647
                  leaving:
                    type: integer
                    minimum: 0
                    description: Being retired.
                    maximum: 2147483647
                  coming:
                    type: integer
                    minimum: 0
                    description: Being launched, and not yet Ready. They are not in the total until they join.
                    maximum: 2147483647
                  due:
                    type: integer
                    minimum: 0
                    description: About to be, or would be without dryRun.
                    maximum: 2147483647
                  waiting:
                    type: integer
                    minimum: 0
                    description: Their time is not up yet.
                    maximum: 2147483647
                  deferred:
                    type: integer
                    minimum: 0
                    description: Due, and waiting their turn.
                    maximum: 2147483647
                  blocked:
                    type: integer
                    minimum: 0
                    description: Due, and protected.
                    maximum: 2147483647
                description: The nodes of its pool.
              retiring:
                type: array
                items:
                  type: object
                  properties:
                    node:
                      description: The node.
                      type: string
                    reason:
                      description: Why it goes.
                      type: string
                    stage:
                      description: How far it has got.
                      type: string
                      enum:
                      - Launching
                      - Tainting
                      - Checking
                      - Evicting
                      - Detaching
                      - Releasing
                      - Released
                      - Overdue
                      - Undoing
                      - Drained
                      - Ordering
                      - Rebooting
                      - Stalled
                      - Returning
                      - Recovering
                    since:
                      description: When it began.
                      type: string
                      format: date-time
                    message:
                      description: What it is doing or waiting for.
                      type: string
                  required:
                  - node
                  - reason
                  - stage
                  - since
                  - message
                description: The 20 oldest retirements in progress.
              launching:
                type: array
                items:
                  type: object
                  properties:
                    id:
                      description: What its provider knows it by.
                      type: string
                    offering:
                      description: The kind of node.
                      type: string
                    stage:
                      description: How far it has got.
                      type: string
                      enum:
                      - Requesting
                      - Starting
                      - Ready
                      - Cancelling
                      - Overdue
                    since:
                      description: When it reached that stage.
                      type: string
                      format: date-time
                    message:
                      description: What it is doing or waiting for.
                      type: string
                  required:
                  - id
                  - offering
                  - stage
                  - since
                  - message
                description: The 20 oldest launches in progress.
              held:
                type: array
                items:
                  type: object
                  properties:
                    node:
                      description: The node.
                      type: string
                    reason:
                      description: The reason code, as in a plan.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                  required:
                  - node
                  - reason
                  - message
                description: The first 20 nodes that are due and held back, the blocked ones first.
              removed:
                type: integer
                minimum: 0
                description: How many nodes its provider has taken.
              lastRemovalTime:
                type: string
                description: When it last took one.
                format: date-time
            description: What the controller last made of the policy.
            default:
              conditions:
              - type: Ready
                status: Unknown
                reason: NoController
                message: "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`"
                observedGeneration: 0
                lastTransitionTime: "1970-01-01T00:00:00Z"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenances.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: Maintenance
    plural: maintenances
    singular: maintenance
    categories:
    - sexton
    shortNames: []
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Done
      type: string
      jsonPath: .status.progress
      priority: 0
    - name: Expected-Finish
      type: string
      jsonPath: .status.expectedFinish
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: From
      type: string
      jsonPath: .spec.from
      priority: 1
    - name: Until
      type: string
      jsonPath: .spec.until
      priority: 1
    - name: Reason
      type: string
      jsonPath: .spec.reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: >-
          Nodes to take out of service for a while, or to reboot. Deleting it puts them
          back.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: "size(dyn(self)) == (has(dyn(self).apiVersion) ? 1 : 0) + (has(dyn(self).kind) ? 1 : 0) + (has(dyn(self).metadata) ? 1 : 0) + (has(dyn(self).spec) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0)"
          message: >-
            has an unknown key, or a key with no value; the keys here are apiVersion, kind,
            metadata, spec, status
        properties:
          spec:
            type: object
            properties:
              selector:
                type: object
                description: >-
                  Its nodes, by their labels, those of the control plane included. It needs this
                  or nodes.
                properties:
                  matchLabels:
                    type: object
                    description: Labels and their exact values.
                    additionalProperties:
                      type: string
                      minLength: 0
                      maxLength: 4096
                      nullable: true
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The label.
                          type: string
                          minLength: 1
                          maxLength: 4096
                          nullable: true
                        operator:
                          description: What is asked of it.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          nullable: true
                        values:
                          description: The values, for In and NotIn.
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            nullable: true
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                      required:
                      - key
                      - operator
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are key, operator,
                          values
                    description: Requirements that must all hold.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are matchLabels,
                    matchExpressions
              nodes:
                type: array
                items:
                  type: string
                  minLength: 1
                  maxLength: 4096
                  nullable: true
                description: Its nodes, by name.
                minItems: 1
                maxItems: 1000
                nullable: true
              action:
                type: string
                enum:
                - Drain
                - Reboot
                description: >-
                  Drain keeps the nodes empty until the end. Reboot puts each back once it has
                  booted. The default is Drain.
                nullable: true
              from:
                type: string
                description: When the first drain may begin, as a timestamp. The default is at once.
                minLength: 1
                maxLength: 4096
                nullable: true
              until:
                type: string
                description: >-
                  When drained nodes are put back, and no more are begun. Without it, they stay
                  drained until it is deleted.
                minLength: 1
                maxLength: 4096
                nullable: true
              reason:
                type: string
                description: Why, for whoever finds a node drained.
                maxLength: 200
                minLength: 1
                nullable: true
              drain:
                type: object
                description: How a node is emptied.
                properties:
                  timeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: After this long the drain is undone. The default is 1h.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  volumeTimeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: >-
                      How long volumes have to detach before the node goes regardless. The default is
                      5m.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  allow:
                    type: array
                    items:
                      type: string
                      enum:
                      - Ownerless
                      - ActiveJob
                      - LocalData
                      - Pinned
                      - NoRoom
                      - Tolerating
                      - Quorum
                      nullable: true
                    description: >-
                      The protections that do not block a drain. A Pinned pod then goes with its
                      node. Quorum is lifted only for a node that is to come back.
                    minItems: 1
                    maxItems: 1000
                    nullable: true
                  maxUnavailable:
                    x-kubernetes-int-or-string: true
                    description: >-
                      How many replicas of a workload all drains together may have down. Without a
                      PodDisruptionBudget, the default is 10%, rounded down, at least 1, and 1 for a
                      StatefulSet.
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  surge:
                    type: boolean
                    description: >-
                      Restarts a Deployment of one replica instead of evicting it, so that its new
                      pod starts first. The default is true.
                    nullable: true
                  force:
                    type: boolean
                    description: >-
                      From the timeout on, deletes the pods that have yet to move, past any
                      PodDisruptionBudget.
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).timeout) ? 1 : 0) + (has(dyn(self).volumeTimeout) ? 1 : 0) + (has(dyn(self).allow) ? 1 : 0) + (has(dyn(self).maxUnavailable) ? 1 : 0) + (has(dyn(self).surge) ? 1 : 0) + (has(dyn(self).force) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are timeout,
                    volumeTimeout, allow, maxUnavailable, surge, force
              reboot:
                type: object
                description: How its nodes are rebooted.
                properties:
                  atOnce:
                    type: integer
                    minimum: 1
                    description: >-
                      How many of its nodes may be out at once, if the budgets allow as many. The
                      default is 1.
                    maximum: 2147483647
                    nullable: true
                  blockingPods:
                    type: array
                    items:
                      type: object
                      properties:
                        matchLabels:
                          description: Labels and their exact values.
                          type: object
                          additionalProperties:
                            type: string
                            minLength: 0
                            maxLength: 4096
                            nullable: true
                          minProperties: 1
                          maxProperties: 1000
                          nullable: true
                        matchExpressions:
                          description: Requirements that must all hold.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                description: The label.
                                type: string
                                minLength: 1
                                maxLength: 4096
                                nullable: true
                              operator:
                                description: What is asked of it.
                                type: string
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                nullable: true
                              values:
                                description: The values, for In and NotIn.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                  nullable: true
                                minItems: 1
                                maxItems: 1000
                                nullable: true
                            required:
                            - key
                            - operator
                            minProperties: 1
                            maxProperties: 1000
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - rule: "size(dyn(self)) == (has(dyn(self).key) ? 1 : 0) + (has(dyn(self).operator) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0)"
                              message: >-
                                has an unknown key, or a key with no value; the keys here are key, operator,
                                values
                          minItems: 1
                          maxItems: 1000
                          nullable: true
                      minProperties: 1
                      maxProperties: 1000
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: "size(dyn(self)) == (has(dyn(self).matchLabels) ? 1 : 0) + (has(dyn(self).matchExpressions) ? 1 : 0)"
                        message: >-
                          has an unknown key, or a key with no value; the keys here are matchLabels,
                          matchExpressions
                    description: A node is not rebooted while it has a pod that any of these selects.
                    maxItems: 16
                    minItems: 1
                    nullable: true
                  timeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: How long a node has to come back, before it halts the rest. The default is 30m.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  pause:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: >-
                      How long a rebooted node keeps its slot after its workloads are Ready again.
                      The default is 0s.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).atOnce) ? 1 : 0) + (has(dyn(self).blockingPods) ? 1 : 0) + (has(dyn(self).timeout) ? 1 : 0) + (has(dyn(self).pause) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are atOnce,
                    blockingPods, timeout, pause
              dryRun:
                type: boolean
                description: Reports what it would do, and touches nothing.
                nullable: true
              suspend:
                type: boolean
                description: Switches it off, and puts its nodes back.
                nullable: true
            description: >-
              Nodes to take out of service for a while, or to reboot. Deleting it puts them
              back.
            minProperties: 1
            maxProperties: 1000
            nullable: false
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "size(dyn(self)) == (has(dyn(self).selector) ? 1 : 0) + (has(dyn(self).nodes) ? 1 : 0) + (has(dyn(self).action) ? 1 : 0) + (has(dyn(self).from) ? 1 : 0) + (has(dyn(self).until) ? 1 : 0) + (has(dyn(self).reason) ? 1 : 0) + (has(dyn(self).drain) ? 1 : 0) + (has(dyn(self).reboot) ? 1 : 0) + (has(dyn(self).dryRun) ? 1 : 0) + (has(dyn(self).suspend) ? 1 : 0)"
              message: >-
                has an unknown key, or a key with no value; the keys here are selector, nodes,
                action, from, until, reason, drain, reboot, dryRun, suspend; onlyDuring, limits,
                groupBy belong in a Budget
            - rule: has(dyn(self).selector) != has(dyn(self).nodes)
              message: must have either selector or nodes
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                type: array
                items:
                  description: A standard Kubernetes condition.
                  type: object
                  properties:
                    type:
                      description: Ready or, of a Maintenance, Complete.
                      type: string
                    status:
                      description: True or False, or Unknown until a controller has seen it.
                      type: string
                    reason:
                      description: Why, as one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                description: >-
                  Ready says whether it is in force, and if not, why. Complete says whether every
                  node is drained, or has been rebooted.
              phase:
                type: string
                enum:
                - Blocked
                - InProgress
                - Waiting
                - Planned
                - Drained
                - Rebooted
                - Ended
                description: Planned, InProgress, Blocked, Drained, Rebooted or Ended.
              progress:
                type: string
                description: How many of its nodes are done, of how many.
              expectedFinish:
                type: string
                description: >-
                  When the last node is expected to be done, by a forecast that is made again
                  each minute.
                format: date-time
              nodes:
                type: array
                items:
                  type: object
                  properties:
                    node:
                      description: The node.
                      type: string
                    state:
                      description: How far it has got.
                      type: string
                      enum:
                      - Blocked
                      - InProgress
                      - Waiting
                      - Planned
                      - Drained
                      - Rebooted
                      - Ended
                    reason:
                      description: The stage of its drain, or the reason code of what holds it.
                      type: string
                    message:
                      description: What it is doing or waiting for.
                      type: string
                  required:
                  - node
                  - state
                  - reason
                  - message
                description: The first 50 of its nodes, those that need a look first.
            description: How far it has got.
            default:
              conditions:
              - type: Ready
                status: Unknown
                reason: NoController
                message: "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`"
                observedGeneration: 0
                lastTransitionTime: "1970-01-01T00:00:00Z"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifiers.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: Notifier
    plural: notifiers
    singular: notifier
    categories:
    - sexton
    shortNames: []
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Last-Sent
      type: date
      jsonPath: .status.lastSentTime
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Where to post what Sexton has removed, and what needs a person.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: "size(dyn(self)) == (has(dyn(self).apiVersion) ? 1 : 0) + (has(dyn(self).kind) ? 1 : 0) + (has(dyn(self).metadata) ? 1 : 0) + (has(dyn(self).spec) ? 1 : 0) + (has(dyn(self).status) ? 1 : 0)"
          message: >-
            has an unknown key, or a key with no value; the keys here are apiVersion, kind,
            metadata, spec, status
        properties:
          spec:
            type: object
            properties:
              webhook:
                type: object
                description: Where its messages go.
                properties:
                  urlSecretRef:
                    type: object
                    description: >-
                      The URL. The default key is url, and the Secret's annotation
                      sexton.dev/notifier must name this Notifier.
                    properties:
                      name:
                        type: string
                        description: A Secret in Sexton's state namespace.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                      key:
                        type: string
                        description: The key in it.
                        minLength: 1
                        maxLength: 4096
                        nullable: true
                    required:
                    - name
                    minProperties: 1
                    maxProperties: 1000
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(dyn(self).name) ? 1 : 0) + (has(dyn(self).key) ? 1 : 0)"
                      message: has an unknown key, or a key with no value; the keys here are name, key
                  format:
                    type: string
                    enum:
                    - Slack
                    - JSON
                    description: Slack is text for a chat, and JSON is for programs. The default is Slack.
                    nullable: true
                  httpTimeout:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: The time limit for one request. The default is 10s.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  caBundle:
                    type: string
                    description: The certificates to trust instead of the system's, in PEM.
                    maxLength: 65536
                    minLength: 1
                    nullable: true
                required:
                - urlSecretRef
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).urlSecretRef) ? 1 : 0) + (has(dyn(self).format) ? 1 : 0) + (has(dyn(self).httpTimeout) ? 1 : 0) + (has(dyn(self).caBundle) ? 1 : 0)"
                  message: >-
                    has an unknown key, or a key with no value; the keys here are urlSecretRef,
                    format, httpTimeout, caBundle
              events:
                type: array
                items:
                  type: string
                  enum:
                  - BreakerTripped
                  - DrainStuck
                  - DrainUndone
                  - Removed
                  nullable: true
                description: What it tells of. Without it, all of these.
                minItems: 1
                maxItems: 1000
                nullable: true
              policies:
                type: array
                items:
                  type: string
                  minLength: 1
                  maxLength: 4096
                  nullable: true
                description: >-
                  The policies that it tells of, a PodPolicy as namespace/name. In a name, * and
                  ? are wildcards.
                maxItems: 64
                minItems: 1
                nullable: true
              namespaces:
                type: array
                items:
                  type: string
                  minLength: 1
                  maxLength: 4096
                  nullable: true
                description: >-
                  The namespaces whose pods it tells of, which leaves out nodes and images. In a
                  name, * and ? are wildcards.
                maxItems: 64
                minItems: 1
                nullable: true
              clusterName:
                type: string
                description: What its messages call this cluster.
                maxLength: 100
                minLength: 1
                nullable: true
              stuckAfter:
                type: string
                x-kubernetes-int-or-string: true
                description: A drain that has been in one stage for this long is stuck. The default is 10m.
                format: duration
                minLength: 1
                maxLength: 64
                nullable: true
              batch:
                type: object
                description: How long it gathers before it sends one message.
                properties:
                  idle:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: Until nothing new has happened for this long. The default is 10s.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                  max:
                    type: string
                    x-kubernetes-int-or-string: true
                    description: Or until the first has waited this long. The default is 5m.
                    format: duration
                    minLength: 1
                    maxLength: 64
                    nullable: true
                minProperties: 1
                maxProperties: 1000
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: "size(dyn(self)) == (has(dyn(self).idle) ? 1 : 0) + (has(dyn(self).max) ? 1 : 0)"
                  message: has an unknown key, or a key with no value; the keys here are idle, max
              suspend:
                type: boolean
                description: Switches it off.
                nullable: true
            required:
            - webhook
            description: Where to post what Sexton has removed, and what needs a person.
            minProperties: 1
            maxProperties: 1000
            nullable: false
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "size(dyn(self)) == (has(dyn(self).webhook) ? 1 : 0) + (has(dyn(self).events) ? 1 : 0) + (has(dyn(self).policies) ? 1 : 0) + (has(dyn(self).namespaces) ? 1 : 0) + (has(dyn(self).clusterName) ? 1 : 0) + (has(dyn(self).stuckAfter) ? 1 : 0) + (has(dyn(self).batch) ? 1 : 0) + (has(dyn(self).suspend) ? 1 : 0)"
              message: >-
                has an unknown key, or a key with no value; the keys here are webhook, events,
                policies, namespaces, clusterName, stuckAfter, batch, suspend
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                type: array
                items:
                  description: A standard Kubernetes condition.
                  type: object
                  properties:
                    type:
                      description: Ready or, of a Maintenance, Complete.
                      type: string
                    status:
                      description: True or False, or Unknown until a controller has seen it.
                      type: string
                    reason:
                      description: Why, as one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                description: Ready says whether it can send, and if not, why.
              lastSentTime:
                type: string
                description: When its receiver last took a message.
                format: date-time
            description: Whether its messages arrive.
            default:
              conditions:
              - type: Ready
                status: Unknown
                reason: NoController
                message: "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`"
                observedGeneration: 0
                lastTransitionTime: "1970-01-01T00:00:00Z"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imageruns.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: ImageRun
    plural: imageruns
    singular: imagerun
    categories:
    - sexton
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Succeeded
      type: integer
      jsonPath: .status.counts.succeeded
      priority: 0
    - name: Failed
      type: integer
      jsonPath: .status.counts.failed
      priority: 0
    - name: Skipped
      type: integer
      jsonPath: .status.counts.skipped
      priority: 0
    - name: Running
      type: integer
      jsonPath: .status.counts.running
      priority: 0
    - name: Pending
      type: integer
      jsonPath: .status.counts.pending
      priority: 0
    - name: Removed
      type: integer
      jsonPath: .status.removed
      priority: 0
    - name: Dry-Run
      type: boolean
      jsonPath: .spec.dryRun
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Bytes
      type: integer
      jsonPath: .status.bytes
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: One run of an ImagePolicy, and what came of it on each node.
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              formatVersion:
                type: integer
                minimum: 0
                description: The version of this resource's format.
                maximum: 2147483647
              policy:
                type: string
                description: The ImagePolicy's name.
              fromFile:
                type: boolean
                description: Whether the policy came from a file.
              number:
                type: integer
                minimum: 0
                description: Which of the policy's runs this is.
                maximum: 2147483647
              revision:
                type: string
                description: A hash of the policy's spec. The run is cancelled if that changes.
              trigger:
                type: string
                description: The schedule's tick, or else "spec" or "once".
              stateNamespace:
                type: string
                description: Where its ledger is. A controller that uses another leaves the run alone.
              workerNamespace:
                type: string
                description: Where its workers run. The same goes for this.
              dryRun:
                type: boolean
                description: Whether it only reports.
              successRatio:
                type: number
                description: The share of visited nodes that must succeed.
              retries:
                type: integer
                minimum: 0
                description: How often a worker that could not run is replaced.
                maximum: 2147483647
              delayOnSuccessSeconds:
                type: integer
                description: How long workers are kept after a run that succeeded.
              delayOnFailureSeconds:
                type: integer
                description: How long workers are kept after a run that failed.
            required:
            - formatVersion
            - policy
            - fromFile
            - number
            - revision
            - trigger
            - stateNamespace
            - workerNamespace
            - dryRun
            - successRatio
            - retries
            - delayOnSuccessSeconds
            - delayOnFailureSeconds
            description: What started the run, and how it is judged. The controller writes it.
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a run's spec cannot be changed
          status:
            type: object
            properties:
              phase:
                type: string
                enum:
                - Running
                - Succeeded
                - Failed
                - NoNodes
                - Cancelled
                description: Running, Succeeded, Failed, NoNodes or Cancelled.
              message:
                type: string
                description: The outcome, or what the run is waiting for.
              counts:
                type: object
                properties:
                  pending:
                    type: integer
                    minimum: 0
                    description: Waiting for their turn, or for a retry.
                    maximum: 2147483647
                  running:
                    type: integer
                    minimum: 0
                    description: With a worker.
                    maximum: 2147483647
                  succeeded:
                    type: integer
                    minimum: 0
                    description: Cleaned without a fault.
                    maximum: 2147483647
                  failed:
                    type: integer
                    minimum: 0
                    description: Not cleaned, or only in part.
                    maximum: 2147483647
                  skipped:
                    type: integer
                    minimum: 0
                    description: Left out. They count on neither side of the ratio.
                    maximum: 2147483647
                description: The nodes, by outcome.
              ratio:
                type: string
                description: Succeeded over succeeded and failed, rounded down to three places.
              removed:
                type: integer
                minimum: 0
                description: How many images were removed or, in a dry run, would have been.
              bytes:
                type: integer
                minimum: 0
                description: Their size, as the runtimes count it.
              heartbeatTime:
                type: string
                description: When a controller that has its policy last looked at it, to ten minutes.
                format: date-time
              completionTime:
                type: string
                description: When it ended.
                format: date-time
              cleanupTime:
                type: string
                description: When its remaining workers are deleted.
                format: date-time
              nodes:
                type: array
                items:
                  description: What became of one node.
                  type: object
                  properties:
                    name:
                      description: The node's name. One of over 63 characters is cut, and ends in ~ and a hash.
                      type: string
                    outcome:
                      description: Pending, Running, Succeeded, Failed or Skipped.
                      type: string
                      enum:
                      - Pending
                      - Running
                      - Succeeded
                      - Failed
                      - Skipped
                    reason:
                      description: Why it failed, is skipped or is to be tried again, as one word.
                      type: string
                    message:
                      description: The same for people. Only the first 100 nodes with one keep it.
                      type: string
                    attempts:
                      description: How many of its workers are over.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    retried:
                      description: How many of those count toward the retries.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    retryAt:
                      description: When it may be tried again.
                      type: string
                      format: date-time
                    removed:
                      description: How many images were removed or, in a dry run, would have been.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    bytes:
                      description: Their size, as the runtime counts it.
                      type: integer
                      minimum: 0
                  required:
                  - name
                  - outcome
                description: Each node, by name.
              images:
                type: array
                items:
                  description: One image with one outcome, on some nodes.
                  type: object
                  properties:
                    id:
                      description: The image's id.
                      type: string
                    names:
                      description: Its first two names.
                      type: array
                      items:
                        type: string
                    rule:
                      description: The rule that matched it.
                      type: string
                    outcome:
                      description: >-
                        Removed, DryRun, RemovalFailed or, for a vulnerable image that stays, InUse or
                        Kept.
                      type: string
                      enum:
                      - Removed
                      - DryRun
                      - RemovalFailed
                      - InUse
                      - Kept
                    bytes:
                      description: Its size, as the runtime counts it.
                      type: integer
                      minimum: 0
                    findings:
                      description: The identifiers of its ten worst findings.
                      type: array
                      items:
                        type: string
                    moreFindings:
                      description: How many more findings it has.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    nodeCount:
                      description: How many nodes.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    nodes:
                      description: The first five of them.
                      type: array
                      items:
                        type: string
                  required:
                  - id
                  - rule
                  - outcome
                  - nodeCount
                  - nodes
                description: >-
                  Each image that went, failed to go or is vulnerable, as far as they fit in 200
                  kB.
              imagesOmitted:
                type: integer
                minimum: 0
                description: How many times an image on a node was left out of that list.
            description: What has come of the run.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacereports.sexton.dev
spec:
  group: sexton.dev
  names:
    kind: NamespaceReport
    plural: namespacereports
    singular: namespacereport
    categories: []
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: >-
          What the controller tells those who may read only this namespace. `sexton
          explain` and `sexton history` read it.
        required:
        - report
        properties:
          report:
            type: object
            x-kubernetes-preserve-unknown-fields: true
