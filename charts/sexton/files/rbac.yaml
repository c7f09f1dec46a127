# Sexton's rights, and no more than it uses. The chart and `sexton manifests` both read this file.
#
# A role is made `when` that is how Sexton is installed. With `in` it is a Role of that namespace, and
# otherwise a ClusterRole. It is bound to its `account`, if it has one. Each of its `optional` sets
# of rules is added if that is switched on. Kubernetes adds it to the built-in roles in `aggregateTo`.
# NAMESPACE stands for Sexton's own.
roles:
  - {when: cluster, name: sexton, account: controller, rules: [readWorkloads, readCluster, obey, readStorage, readMetrics, removePods, report, publish], optional: [restart]}
  - {when: cluster, name: sexton-state, in: own, account: controller, rules: [keepState]}
  - {when: cluster, name: sexton-viewer, rules: [readWorkloads, readCluster, obey, readStorage, readMetrics, readState, readRuns, readLeases]}
  - {when: cluster, name: sexton-view, aggregateTo: [view, edit, admin], rules: [readAsTenant]}
  - {when: cluster, name: sexton-edit, aggregateTo: [edit, admin], rules: [writePodPolicies]}
  - {when: confined, name: sexton, in: own, account: controller, rules: [readWorkloads, readNamespace, removePods, reportInNamespace], optional: [restart]}
  - {when: confined, name: sexton-state, in: own, account: controller, rules: [keepState]}
  - {when: confined, name: sexton-viewer, in: own, rules: [readWorkloads, readNamespace, readState, readLeases]}
  - {when: obeying, name: "sexton:NAMESPACE", account: controller, rules: [readLimits, obey]}
  - {when: images, name: sexton-images, account: controller, rules: [keepRuns]}
  - {when: images, name: sexton-workers, in: workers, account: controller, rules: [startWorkers]}
  - {when: images, name: sexton-images, in: own, account: controller, rules: [keepImageState]}
  - {when: images, name: sexton-worker, account: worker, rules: [readAsWorker]}
  - {when: images, name: sexton-worker, in: own, account: worker, rules: [readImageState]}
  - {when: nodes, name: sexton-nodes, account: controller, rules: [readStorage, readMachines, retireNodes, restart]}
  - {when: nodes, name: sexton-nodes, in: own, account: controller, rules: [keepNodeState]}
  - {when: nodes, name: sexton-nodes-viewer, rules: [readStorage, readMachines]}
  - {when: reboots, name: sexton-agent, account: agent, rules: [reportAsAgent]}
  - {when: notifications, name: sexton-notifications, in: own, account: controller, rules: [readUrls]}
  - {when: eraser, name: sexton-eraser, account: controller, rules: [serveImageLists]}
  - {when: eraser, name: sexton-eraser, in: eraser, account: controller, rules: [readExclusions]}

rules:
  readWorkloads:
    - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [list, watch]}
    - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
    - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  readCluster:
    - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
    - {apiGroups: [sexton.dev], resources: [clusterpodpolicies, podpolicies, budgets, imagepolicies, nodepolicies, maintenances, notifiers], verbs: [list, watch]}
  readNamespace:
    # A Role can grant this for its own namespace, and for no other.
    - {apiGroups: [""], resources: [namespaces], verbs: [get, watch]}
    - {apiGroups: [sexton.dev], resources: [podpolicies], verbs: [list, watch]}
  readLimits:
    - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
    - {apiGroups: [sexton.dev], resources: [budgets], verbs: [list, watch]}
  # To read the cluster's pause, and to tell a budget that is lifted from one that goes with its CRD.
  obey:
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-pause], verbs: [get, list, watch]}
    - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [budgets.sexton.dev], verbs: [get]}
  # To tell where a pod's replacement could run.
  readStorage:
    - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
    - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [list, watch]}
  # For `nodeUsage` with `source: Metrics`.
  readMetrics:
    - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  removePods:
    - {apiGroups: [""], resources: [pods], verbs: [get, delete]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
    - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  restart:
    - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
  report:
    - apiGroups: [sexton.dev]
      resources: [clusterpodpolicies/status, podpolicies/status, budgets/status, imagepolicies/status, nodepolicies/status, maintenances/status, notifiers/status]
      verbs: [patch]
  publish:
    - {apiGroups: [sexton.dev], resources: [namespacereports], verbs: [create, get, patch, update]}
  reportInNamespace:
    - {apiGroups: [sexton.dev], resources: [podpolicies/status], verbs: [patch]}
  keepState:
    # RBAC cannot tie `create` to a name.
    - {apiGroups: [""], resources: [configmaps], verbs: [create]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-ledger, sexton-clocks, sexton-history], verbs: [get, list, watch, update]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, update]}
  readState:
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-ledger, sexton-clocks, sexton-history], verbs: [get]}
  readLeases:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  readAsTenant:
    - {apiGroups: [sexton.dev], resources: [podpolicies, namespacereports], verbs: [get, list, watch]}
  writePodPolicies:
    - {apiGroups: [sexton.dev], resources: [podpolicies], verbs: [create, update, patch, delete, deletecollection]}
  readUrls:
    - {apiGroups: [""], resources: [secrets], verbs: [get]}
  readRuns:
    - {apiGroups: [sexton.dev], resources: [imageruns], verbs: [list]}

  readMachines:
    - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
    - {apiGroups: [cluster.x-k8s.io], resources: [machines, machinesets, machinedeployments, machinedrainrules], verbs: [get, list]}
    - {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools], verbs: [get, list]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-node-ledger, sexton-node-clocks, cluster-autoscaler-status], verbs: [get]}
  retireNodes:
    - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
    - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
    - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [patch, delete]}
    - {apiGroups: [cluster.x-k8s.io], resources: [machinesets/scale, machinedeployments/scale], verbs: [patch]}
    - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [create, patch, delete]}
  keepNodeState:
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-node-ledger, sexton-node-clocks], verbs: [list, watch, update]}
    # A provider's token or kubeconfig.
    - {apiGroups: [""], resources: [secrets], verbs: [get]}
  reportAsAgent:
    - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
    # RBAC cannot narrow this to one node, so an admission policy does.
    - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}

  keepRuns:
    - {apiGroups: [sexton.dev], resources: [imageruns], verbs: [create, get, list, delete]}
    - {apiGroups: [sexton.dev], resources: [imageruns/status], verbs: [update]}
  # This amounts to root on every node.
  startWorkers:
    - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
    - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  keepImageState:
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-image-ledger, sexton-image-use], verbs: [get, update]}
  readAsWorker:
    # RBAC cannot narrow this to the pods of one node.
    - {apiGroups: [""], resources: [pods], verbs: [list]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-pause], verbs: [get]}
  readImageState:
    - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-ledger, sexton-image-use], verbs: [get]}

  serveImageLists:
    - {apiGroups: [eraser.sh], resources: [imagelists], verbs: [get, list, watch]}
    - {apiGroups: [eraser.sh], resources: [imagelists/status], verbs: [patch]}
    - {apiGroups: [sexton.dev], resources: [imagepolicies], verbs: [create, delete]}
  readExclusions:
    - {apiGroups: [""], resources: [configmaps], verbs: [list]}
