apiVersion: agents.proompteng.ai/v1alpha1
kind: AgentRun
metadata:
  name: summarise
spec:
  agentRef:
    name: reader
  implementation:
    inline:
      text: Summarise the changes on {{branch}}.
  parameters:
    branch: main
  runtime:
    type: job
