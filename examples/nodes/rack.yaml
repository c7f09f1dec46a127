# Empties a rack for one night, and then puts it back in service.
apiVersion: sexton.dev/v1alpha1
kind: Maintenance
metadata: {name: rack-4-power}
spec:
  selector: {matchLabels: {rack: "4"}}
  from: "2027-03-06T22:00:00Z"
  until: "2027-03-07T04:00:00Z"
  reason: new power supplies
