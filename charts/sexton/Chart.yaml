apiVersion: v2
name: sexton
description: Removes the pods, nodes and images that a cluster no longer needs, by policy, and says why
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [cleanup, pods, nodes, images, disruption-budgets]
