# A stand-in for an agent: a shell that reads its prompt, prints it and reports back.
apiVersion: agents.proompteng.ai/v1alpha1
kind: AgentProvider
metadata:
  name: shell
spec:
  binary: /bin/sh
  # Text from a run reaches the script in a file or a variable, so the shell never runs it.
  argsTemplate:
    - -c
    - |
      set -e
      echo "$GREETING from $RUN. My prompt is:"
      cat /workspace/prompt.txt
      echo '{"status": "succeeded"}' > /workspace/.agent/status.json
  envTemplate:
    RUN: '{{agentRun.name}}'
  inputFiles:
    - path: /workspace/prompt.txt
      content: '{{prompt}}'
  workload:
    # The private cluster's node has this image. Elsewhere, use busybox:1.
    image: localhost/busybox:1
---
apiVersion: agents.proompteng.ai/v1alpha1
kind: Agent
metadata:
  name: reader
spec:
  providerRef:
    name: shell
  env:
    - name: GREETING
      value: Hello
  defaults:
    systemPrompt: Read the prompt aloud.
    timeoutSeconds: 300
