# Clones a repository, changes it in one step, tests it in the next and pushes it. `npm start` runs it, as root.
# Elsewhere, put this folder's `project` in a repository of yours, and give its url below. Put a token in a Secret,
# and name that in `credentialsSecret` beside the url and in the Agent's `security.allowedSecrets`.
apiVersion: agents.proompteng.ai/v1alpha1
kind: AgentProvider
metadata:
  name: coder
spec:
  binary: /bin/sh
  # A stand-in for a coding agent. It starts in the checkout.
  argsTemplate:
    - -ec
    - |
      case $TASK in
        fix)
          sed -i 's/\$1 - \$2/$1 + $2/' add.sh
          echo 'Fixed add.sh'
          echo '{"outputs": {"changed": "add.sh"}}' > /workspace/.agent/status.json
          ;;
        test)
          echo "Testing the change to $CHANGED"
          sh test.sh
          ;;
      esac
  envTemplate:
    TASK: '{{parameters.task}}'
    CHANGED: '{{parameters.changed}}'
  workload:
    image: localhost/busybox:1
---
apiVersion: agents.proompteng.ai/v1alpha1
kind: Agent
metadata:
  name: coder
spec:
  providerRef:
    name: coder
  defaults:
    systemPrompt: Make the smallest change that passes the tests.
    timeoutSeconds: 300
---
apiVersion: agents.proompteng.ai/v1alpha1
kind: AgentRun
metadata:
  name: fix-and-test
spec:
  agentRef:
    name: coder
  implementation:
    inline:
      text: Your task is to {{task}} the addition.
  workspace:
    git:
      url: https://git.example.com/project.git
      ref: main
      push: fix-addition
    storage:
      size: 100Mi
      storageClassName: standard
  runtime:
    type: workflow
  workflow:
    steps:
      - name: fix
        retries: 1
        parameters:
          task: fix
        outputs: [changed]
      - name: test
        parameters:
          task: test
