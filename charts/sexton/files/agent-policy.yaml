# An agent may change only its own condition, on the node that it runs on. NAMESPACE stands for the agents'.
failurePolicy: Fail
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
matchConditions:
  - name: agent
    expression: request.userInfo.username == "system:serviceaccount:NAMESPACE:sexton-agent"
validations:
  - expression: >-
      request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
    message: Sexton's agent may report only on the node that it runs on
  - expression: >-
      ["labels", "annotations", "finalizers", "ownerReferences"].all(key,
        dyn(object.metadata)[?key] == dyn(oldObject.metadata)[?key])
      && size(dyn(object.status)) == size(dyn(oldObject.status))
      && dyn(object.status).all(key, key == "conditions" || dyn(object.status)[?key] == dyn(oldObject.status)[?key])
      && object.status.conditions.filter(it, it.type != "sexton.dev/RebootRequired")
        == oldObject.status.conditions.filter(it, it.type != "sexton.dev/RebootRequired")
    message: Sexton's agent may change only the condition sexton.dev/RebootRequired
