apiVersion: agents.proompteng.ai/v1alpha1
kind: ImplementationSpec
metadata:
  name: release-notes
spec:
  summary: Release notes
  text: '{{action}} the release notes for {{version}}.'
  contract:
    requiredKeys: [action, version]
---
apiVersion: agents.proompteng.ai/v1alpha1
kind: AgentRun
metadata:
  name: release-notes
spec:
  agentRef:
    name: reader
  implementationSpecRef:
    name: release-notes
  parameters:
    version: v1.2.0
  runtime:
    type: workflow
  workflow:
    steps:
      - name: draft
        parameters:
          action: Draft
      - name: check
        retries: 2
        retryBackoffSeconds: 5
        parameters:
          action: Check
