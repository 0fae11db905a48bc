# One line for each request of the contender, except watches.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    verbs: [watch]
  - level: Metadata
    users: ['system:serviceaccount:default:contender']
