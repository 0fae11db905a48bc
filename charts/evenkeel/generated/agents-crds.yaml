# Written by scripts/chart.js. Change the controller, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentruns.agents.proompteng.ai
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: agents.proompteng.ai
  scope: Namespaced
  names:
    kind: AgentRun
    listKind: AgentRunList
    plural: agentruns
    singular: agentrun
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Agent
          jsonPath: .spec.agentRef.name
          type: string
        - name: Phase
          jsonPath: .status.phase
          type: string
        - name: Job
          jsonPath: .status.runtimeRef.name
          priority: 1
          type: string
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: "One piece of work for an Agent: a Job, or a workflow of Jobs in order."
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                agentRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
                implementationSpecRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
                implementation:
                  type: object
                  properties:
                    inline:
                      type: object
                      properties:
                        text:
                          type: string
                          maxLength: 131072
                          description: The prompt. {{key}} and ${key} are filled from parameters.
                        summary:
                          type: string
                          maxLength: 256
                          description: The prompt, if text is blank.
                        contract:
                          type: object
                          properties:
                            requiredKeys:
                              type: array
                              items:
                                type: string
                              maxItems: 50
                              description: Parameters that must not be blank.
                            mappings:
                              type: array
                              items:
                                type: object
                                properties:
                                  from:
                                    type: string
                                  to:
                                    type: string
                                required:
                                  - from
                                  - to
                              maxItems: 100
                              description: Each fills a missing parameter from another.
                        description:
                          type: string
                        acceptanceCriteria:
                          type: array
                          items:
                            type: string
                          maxItems: 50
                        labels:
                          type: array
                          items:
                            type: string
                        source:
                          type: object
                          properties:
                            provider:
                              type: string
                            externalId:
                              type: string
                            url:
                              type: string
                          required:
                            - provider
                        vcsRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          required:
                            - name
                      required:
                        - text
                parameters:
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 2048
                  x-kubernetes-validations:
                    - rule: size(self) <= 100
                      message: At most 100 parameters are allowed.
                    - rule: "!('prompt' in self)"
                      message: The parameter "prompt" is forbidden. Put the prompt in the implementation.
                workload:
                  type: object
                  properties:
                    image:
                      type: string
                    resources:
                      type: object
                      properties:
                        requests:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        limits:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                    volumes:
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                              - emptyDir
                              - pvc
                              - secret
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          mountPath:
                            type: string
                            pattern: ^\/.
                          readOnly:
                            type: boolean
                          claimName:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          secretName:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          medium:
                            type: string
                          sizeLimit:
                            x-kubernetes-int-or-string: true
                        required:
                          - type
                          - name
                          - mountPath
                        x-kubernetes-validations:
                          - rule: has(self.claimName) == (self.type == 'pvc')
                            message: A pvc volume, and no other, needs claimName.
                          - rule: has(self.secretName) == (self.type == 'secret')
                            message: A secret volume, and no other, needs secretName.
                          - rule: self.type == 'emptyDir' || !(has(self.medium) || has(self.sizeLimit))
                            message: Only an emptyDir volume takes medium and sizeLimit.
                      maxItems: 100
                runtime:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - job
                        - workflow
                        - temporal
                        - custom
                    config:
                      type: object
                      properties:
                        backoffLimit:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                          description: How often one Job replaces a failed pod.
                        ttlSecondsAfterFinished:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                          description: How long a finished Job is kept. 0 means for ever.
                        serviceAccount:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        serviceAccountName:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        resources:
                          type: object
                          properties:
                            requests:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            limits:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                        nodeSelector:
                          type: object
                          additionalProperties:
                            type: string
                        tolerations:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        affinity:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        topologySpreadConstraints:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        podSecurityContext:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        securityContext:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: The agent's container's.
                        podLabels:
                          type: object
                          additionalProperties:
                            type: string
                        podAnnotations:
                          type: object
                          additionalProperties:
                            type: string
                        startTimeoutSeconds:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                          description: How long a pod may take to start, apart from waiting for quota. 0 means no limit.
                        terminationGracePeriodSeconds:
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                          description: "How long the agent has between SIGTERM and SIGKILL. Default: 30."
                        priorityClassName:
                          type: string
                        schedulerName:
                          type: string
                        imagePullSecrets:
                          type: array
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                          description: Each is a name, or { name }.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - type
                workflow:
                  type: object
                  properties:
                    steps:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                          implementationSpecRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            required:
                              - name
                          implementation:
                            type: object
                            properties:
                              inline:
                                type: object
                                properties:
                                  text:
                                    type: string
                                    maxLength: 131072
                                    description: The prompt. {{key}} and ${key} are filled from parameters.
                                  summary:
                                    type: string
                                    maxLength: 256
                                    description: The prompt, if text is blank.
                                  contract:
                                    type: object
                                    properties:
                                      requiredKeys:
                                        type: array
                                        items:
                                          type: string
                                        maxItems: 50
                                        description: Parameters that must not be blank.
                                      mappings:
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            from:
                                              type: string
                                            to:
                                              type: string
                                          required:
                                            - from
                                            - to
                                        maxItems: 100
                                        description: Each fills a missing parameter from another.
                                  description:
                                    type: string
                                  acceptanceCriteria:
                                    type: array
                                    items:
                                      type: string
                                    maxItems: 50
                                  labels:
                                    type: array
                                    items:
                                      type: string
                                  source:
                                    type: object
                                    properties:
                                      provider:
                                        type: string
                                      externalId:
                                        type: string
                                      url:
                                        type: string
                                    required:
                                      - provider
                                  vcsRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    required:
                                      - name
                                required:
                                  - text
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 2048
                            x-kubernetes-validations:
                              - rule: size(self) <= 100
                                message: At most 100 parameters are allowed.
                              - rule: "!('prompt' in self)"
                                message: The parameter "prompt" is forbidden. Put the prompt in the implementation.
                          workload:
                            type: object
                            properties:
                              image:
                                type: string
                              resources:
                                type: object
                                properties:
                                  requests:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  limits:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                              volumes:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      enum:
                                        - emptyDir
                                        - pvc
                                        - secret
                                    name:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    mountPath:
                                      type: string
                                      pattern: ^\/.
                                    readOnly:
                                      type: boolean
                                    claimName:
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    secretName:
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    medium:
                                      type: string
                                    sizeLimit:
                                      x-kubernetes-int-or-string: true
                                  required:
                                    - type
                                    - name
                                    - mountPath
                                  x-kubernetes-validations:
                                    - rule: has(self.claimName) == (self.type == 'pvc')
                                      message: A pvc volume, and no other, needs claimName.
                                    - rule: has(self.secretName) == (self.type == 'secret')
                                      message: A secret volume, and no other, needs secretName.
                                    - rule: self.type == 'emptyDir' || !(has(self.medium) || has(self.sizeLimit))
                                      message: Only an emptyDir volume takes medium and sizeLimit.
                                maxItems: 100
                          retries:
                            type: integer
                            minimum: 0
                            maximum: 100
                            description: "Attempts after the first. Default: the Agent's retryLimit, or 0."
                          retryBackoffSeconds:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                            description: "The pause before each retry. Default: 0."
                          timeoutSeconds:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                            description: "For each attempt. 0 means no limit. Default: the Agent's."
                          outputs:
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 253
                            maxItems: 100
                            description: Outputs that the step must report.
                          loop:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                          - name
                      maxItems: 100
                      x-kubernetes-validations:
                        - rule: self.all(a, self.exists_one(b, a.name == b.name))
                          message: Step names must be unique.
                workspace:
                  type: object
                  properties:
                    git:
                      type: object
                      properties:
                        url:
                          type: string
                          maxLength: 2048
                          pattern: ^(https?:\/\/|git:\/\/|ssh:\/\/|git@)
                        ref:
                          type: string
                          minLength: 1
                          maxLength: 255
                          description: A branch, a tag or a commit.
                        credentialsSecret:
                          type: string
                          description: A Secret with username and password or token, or with ssh-privatekey and known_hosts.
                        push:
                          type: string
                          minLength: 1
                          maxLength: 255
                          description: A branch to push the work to after a success, never by force.
                        author:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 255
                            email:
                              type: string
                              minLength: 1
                              maxLength: 255
                          required:
                            - name
                            - email
                          description: "Of the commits. Default: the Agent's name."
                      required:
                        - url
                        - ref
                      description: Checked out at /workspace/repo before the agent starts.
                    storage:
                      type: object
                      properties:
                        size:
                          x-kubernetes-int-or-string: true
                        storageClassName:
                          type: string
                        accessMode:
                          type: string
                          enum:
                            - ReadWriteOnce
                            - ReadWriteMany
                      required:
                        - size
                      description: A volume claim for /workspace, which lasts as long as the run.
                resumeFrom:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
                  description: A finished run whose successful work and workspace this run takes over.
                secrets:
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  description: Secrets whose keys become environment variables.
                idempotencyKey:
                  type: string
                  description: Of the runs of one Agent with this key, only one runs.
                ttlSecondsAfterFinished:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  description: How long the finished run is kept. 0 means for ever.
                cancel:
                  type: boolean
                  description: Stops the run and keeps its record. It cannot be taken back.
                goal:
                  type: object
                  properties:
                    objective:
                      type: string
                    tokenBudget:
                      type: integer
                  required:
                    - objective
                memoryRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
                vcsRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
                vcsPolicy:
                  type: object
                  properties:
                    required:
                      type: boolean
                    mode:
                      type: string
                systemPrompt:
                  type: string
                  maxLength: 16384
                systemPromptRef:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                        - Secret
                        - ConfigMap
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    key:
                      type: string
                      minLength: 1
                  required:
                    - kind
                    - name
                    - key
              required:
                - agentRef
                - runtime
              x-kubernetes-validations:
                - rule: has(self.implementationSpecRef) || (has(self.implementation) && has(self.implementation.inline))
                  message: Set implementationSpecRef or implementation.inline.
                - rule: "!has(self.systemPrompt) && !has(self.systemPromptRef)"
                  message: Only the Agent may set the system prompt, in its spec.defaults.
                - rule: self.runtime.type != 'workflow' || (has(self.workflow) && has(self.workflow.steps) && size(self.workflow.steps) > 0)
                  message: The workflow runtime needs workflow.steps.
                - rule: "!has(self.resumeFrom) || self.runtime.type == 'workflow' || (has(self.workspace) && has(self.workspace.git) && has(self.workspace.git.push))"
                  message: Only a workflow, or a run that pushes, can resume another.
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Pending
                    - Running
                    - Succeeded
                    - Failed
                    - Cancelled
                    - Template
                reason:
                  type: string
                message:
                  type: string
                startedAt:
                  type: string
                  description: An RFC 3339 time.
                finishedAt:
                  type: string
                  description: An RFC 3339 time.
                updatedAt:
                  type: string
                  description: An RFC 3339 time.
                specHash:
                  type: string
                  description: SHA-256 of the spec that was started, without cancel.
                runtimeRef:
                  type: object
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                    uid:
                      type: string
                    type:
                      type: string
                    jobObservedAt:
                      type: string
                      description: An RFC 3339 time.
                    waitingSince:
                      type: string
                      description: Since when its pod has been starting.
                    runName:
                      type: string
                    stepName:
                      type: string
                  required:
                    - name
                    - namespace
                    - type
                  description: The latest Job.
                workflow:
                  type: object
                  properties:
                    phase:
                      type: string
                      enum:
                        - Pending
                        - Running
                        - Succeeded
                        - Failed
                        - Cancelled
                        - Template
                    lastTransitionTime:
                      type: string
                      description: An RFC 3339 time.
                    steps:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          phase:
                            type: string
                            enum:
                              - Pending
                              - Running
                              - Retrying
                              - Succeeded
                              - Failed
                              - Cancelled
                          attempt:
                            type: integer
                            description: How many attempts have been started.
                          disruptions:
                            type: integer
                            description: How many attempts were disrupted, and so spent no retry.
                          outputs:
                            type: object
                            additionalProperties:
                              type: string
                            description: What the program reported under outputs.
                          message:
                            type: string
                          jobRef:
                            type: object
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                              uid:
                                type: string
                            required:
                              - name
                              - namespace
                          startedAt:
                            type: string
                            description: An RFC 3339 time.
                          finishedAt:
                            type: string
                            description: An RFC 3339 time.
                          nextRetryAt:
                            type: string
                            description: An RFC 3339 time.
                          jobObservedAt:
                            type: string
                            description: An RFC 3339 time.
                          lastTransitionTime:
                            type: string
                            description: An RFC 3339 time.
                        required:
                          - name
                          - phase
                  required:
                    - phase
                    - steps
                runner:
                  type: object
                  properties:
                    status:
                      type: string
                    exitCode:
                      type: integer
                    error:
                      type: string
                  description: What the last container reported, and its exit code.
                artifacts:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      path:
                        type: string
                      key:
                        type: string
                      url:
                        type: string
                    required:
                      - name
                  maxItems: 50
                outputs:
                  type: object
                  additionalProperties:
                    type: string
                  description: What the program reported under outputs.
                disruptions:
                  type: integer
                  description: How many attempts were disrupted, and so spent no retry.
                retries:
                  type: integer
                  description: How many Jobs were replaced for a failure with exit code 0.
                failedPods:
                  type: integer
                  description: How much of the backoffLimit earlier Jobs have spent.
                stopping:
                  type: object
                  properties:
                    outcome:
                      type: string
                      enum:
                        - Succeeded
                        - Failed
                        - TimedOut
                        - Missing
                        - Cancelled
                        - Disrupted
                        - NeverStarted
                    reason:
                      type: string
                    message:
                      type: string
                    runner:
                      type: object
                      properties:
                        status:
                          type: string
                        exitCode:
                          type: integer
                        error:
                          type: string
                    artifacts:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          path:
                            type: string
                          key:
                            type: string
                          url:
                            type: string
                        required:
                          - name
                    outputs:
                      type: object
                      additionalProperties:
                        type: string
                      description: What the program reported under outputs.
                    failedPods:
                      type: integer
                  required:
                    - outcome
                    - reason
                    - message
                  description: How the latest attempt has ended, while its pods are being stopped.
                workspace:
                  type: object
                  properties:
                    claimName:
                      type: string
                    commit:
                      type: string
                push:
                  type: object
                  properties:
                    branch:
                      type: string
                    startedAt:
                      type: string
                      description: An RFC 3339 time.
                    jobName:
                      type: string
                    commit:
                      type: string
                      description: What was pushed. There is none if nothing has changed.
                  required:
                    - branch
                    - startedAt
                  description: The push to spec.workspace.git.push, once the agent has succeeded.
                resumedAtStep:
                  type: string
                  description: The first step that was not taken from spec.resumeFrom.
                firstSeenVersion:
                  type: string
                  description: Orders runs with one idempotencyKey that were created in one second.
                emptyListAllowsAll:
                  type: boolean
                  description: True for a run from before release 0.3.0, which an empty list of its Agent does not restrict.
                contract:
                  type: object
                  properties:
                    requiredKeys:
                      type: array
                      items:
                        type: string
                    missingKeys:
                      type: array
                      items:
                        type: string
                  required:
                    - requiredKeys
                    - missingKeys
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that the conditions describe.
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                retryCount:
                  type: integer
                  description: Attempts spent since the last progress.
                lastRetryTime:
                  type: string
                  format: date-time
                  description: When the last attempt failed.
                nextRetryTime:
                  type: string
                  format: date-time
                  description: When the next attempt is due.
                createdOnce:
                  type: array
                  items:
                    type: string
                  description: Children that will never be created again.
              default:
                observedGeneration: -1
          x-kubernetes-validations:
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.agentRef) ? has(oldSelf.spec.agentRef) && self.spec.agentRef == oldSelf.spec.agentRef : !has(oldSelf.spec.agentRef))"
              fieldPath: .spec.agentRef
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.implementationSpecRef) ? has(oldSelf.spec.implementationSpecRef) && self.spec.implementationSpecRef == oldSelf.spec.implementationSpecRef : !has(oldSelf.spec.implementationSpecRef))"
              fieldPath: .spec.implementationSpecRef
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.implementation) ? has(oldSelf.spec.implementation) && self.spec.implementation == oldSelf.spec.implementation : !has(oldSelf.spec.implementation))"
              fieldPath: .spec.implementation
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.parameters) ? has(oldSelf.spec.parameters) && self.spec.parameters == oldSelf.spec.parameters : !has(oldSelf.spec.parameters))"
              fieldPath: .spec.parameters
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.workload) ? has(oldSelf.spec.workload) && self.spec.workload == oldSelf.spec.workload : !has(oldSelf.spec.workload))"
              fieldPath: .spec.workload
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.runtime) ? has(oldSelf.spec.runtime) && self.spec.runtime == oldSelf.spec.runtime : !has(oldSelf.spec.runtime))"
              fieldPath: .spec.runtime
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.workflow) ? has(oldSelf.spec.workflow) && self.spec.workflow == oldSelf.spec.workflow : !has(oldSelf.spec.workflow))"
              fieldPath: .spec.workflow
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.workspace) ? has(oldSelf.spec.workspace) && self.spec.workspace == oldSelf.spec.workspace : !has(oldSelf.spec.workspace))"
              fieldPath: .spec.workspace
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.resumeFrom) ? has(oldSelf.spec.resumeFrom) && self.spec.resumeFrom == oldSelf.spec.resumeFrom : !has(oldSelf.spec.resumeFrom))"
              fieldPath: .spec.resumeFrom
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.secrets) ? has(oldSelf.spec.secrets) && self.spec.secrets == oldSelf.spec.secrets : !has(oldSelf.spec.secrets))"
              fieldPath: .spec.secrets
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.idempotencyKey) ? has(oldSelf.spec.idempotencyKey) && self.spec.idempotencyKey == oldSelf.spec.idempotencyKey : !has(oldSelf.spec.idempotencyKey))"
              fieldPath: .spec.idempotencyKey
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.goal) ? has(oldSelf.spec.goal) && self.spec.goal == oldSelf.spec.goal : !has(oldSelf.spec.goal))"
              fieldPath: .spec.goal
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.memoryRef) ? has(oldSelf.spec.memoryRef) && self.spec.memoryRef == oldSelf.spec.memoryRef : !has(oldSelf.spec.memoryRef))"
              fieldPath: .spec.memoryRef
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.vcsRef) ? has(oldSelf.spec.vcsRef) && self.spec.vcsRef == oldSelf.spec.vcsRef : !has(oldSelf.spec.vcsRef))"
              fieldPath: .spec.vcsRef
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.vcsPolicy) ? has(oldSelf.spec.vcsPolicy) && self.spec.vcsPolicy == oldSelf.spec.vcsPolicy : !has(oldSelf.spec.vcsPolicy))"
              fieldPath: .spec.vcsPolicy
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.systemPrompt) ? has(oldSelf.spec.systemPrompt) && self.spec.systemPrompt == oldSelf.spec.systemPrompt : !has(oldSelf.spec.systemPrompt))"
              fieldPath: .spec.systemPrompt
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: "(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || (has(self.spec.systemPromptRef) ? has(oldSelf.spec.systemPromptRef) && self.spec.systemPromptRef == oldSelf.spec.systemPromptRef : !has(oldSelf.spec.systemPromptRef))"
              fieldPath: .spec.systemPromptRef
              message: It cannot be changed. Create another run, and set spec.cancel to stop this one.
            - rule: (has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template') || !has(oldSelf.spec.cancel) || !oldSelf.spec.cancel || (has(self.spec.cancel) && self.spec.cancel)
              fieldPath: .spec.cancel
              message: It cannot be taken back. Create another run.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agents.agents.proompteng.ai
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: agents.proompteng.ai
  scope: Namespaced
  names:
    kind: Agent
    listKind: AgentList
    plural: agents
    singular: agent
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Provider
          jsonPath: .spec.providerRef.name
          type: string
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: "Who does the work: a provider, a system prompt, and what its runs may use."
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                providerRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
                config:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Anything, for templates to read as agent.config.
                env:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                      value:
                        type: string
                    required:
                      - name
                      - value
                  description: Set in the container, over the provider's envTemplate.
                defaults:
                  type: object
                  properties:
                    systemPrompt:
                      type: string
                      maxLength: 16384
                    systemPromptRef:
                      type: object
                      properties:
                        kind:
                          type: string
                          enum:
                            - Secret
                            - ConfigMap
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        key:
                          type: string
                          minLength: 1
                      required:
                        - kind
                        - name
                        - key
                    timeoutSeconds:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                      description: For a job, or a step that gives none. 0 means no limit.
                    retryLimit:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                      description: The default of a step's retries and a job's backoffLimit.
                  x-kubernetes-validations:
                    - rule: "!(has(self.systemPrompt) && has(self.systemPromptRef))"
                      message: Set systemPrompt or systemPromptRef, not both.
                maxConcurrentRuns:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  description: "How many of its runs may be running at once. Default: the controller's setting."
                security:
                  type: object
                  properties:
                    allowedSecrets:
                      type: array
                      items:
                        type: string
                      description: "The Secrets that a run may name. '*' allows all. Default: none."
                    allowedServiceAccounts:
                      type: array
                      items:
                        type: string
                      description: "The service accounts that a run may name. '*' allows all. Default: only the one that it would get anyway."
                    allowPrivileged:
                      type: boolean
                      description: Lets a run ask for a privileged container or more capabilities.
                    allowedImplementationSourceProviders:
                      type: array
                      items:
                        type: string
                      description: "Default: all."
                  description: What its runs may choose. What the provider or the controller sets needs no listing.
                memoryRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
                vcsRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
              required:
                - providerRef
            status:
              type: object
              properties:
                updatedAt:
                  type: string
                  description: An RFC 3339 time.
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that the conditions describe.
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                retryCount:
                  type: integer
                  description: Attempts spent since the last progress.
                lastRetryTime:
                  type: string
                  format: date-time
                  description: When the last attempt failed.
                nextRetryTime:
                  type: string
                  format: date-time
                  description: When the next attempt is due.
                createdOnce:
                  type: array
                  items:
                    type: string
                  description: Children that will never be created again.
              default:
                observedGeneration: -1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentproviders.agents.proompteng.ai
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: agents.proompteng.ai
  scope: Namespaced
  names:
    kind: AgentProvider
    listKind: AgentProviderList
    plural: agentproviders
    singular: agentprovider
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Binary
          jsonPath: .spec.binary
          type: string
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: "How an agent is started: the program, with its arguments, environment and files."
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                binary:
                  type: string
                shell:
                  type: string
                  description: 'A POSIX shell in the image, to supervise the program. Default: binary, if that is a shell. "" means none.'
                argsTemplate:
                  type: array
                  items:
                    type: string
                envTemplate:
                  type: object
                  additionalProperties:
                    type: string
                inputFiles:
                  type: array
                  items:
                    type: object
                    properties:
                      path:
                        type: string
                        pattern: ^\/.
                      content:
                        type: string
                    required:
                      - path
                      - content
                secretEnv:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                      secretName:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      key:
                        type: string
                        minLength: 1
                      optional:
                        type: boolean
                    required:
                      - name
                      - secretName
                      - key
                workload:
                  type: object
                  properties:
                    image:
                      type: string
                    resources:
                      type: object
                      properties:
                        requests:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        limits:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                    serviceAccountName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    serviceAccountToken:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  description: Defaults for its runs.
                adapter:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Handed to the program in agent-runner.json.
                outputArtifacts:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                      path:
                        type: string
                      key:
                        type: string
                      url:
                        type: string
                    required:
                      - name
                  description: Handed to the program in run.json.
                health:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - binary
            status:
              type: object
              properties:
                updatedAt:
                  type: string
                  description: An RFC 3339 time.
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that the conditions describe.
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                retryCount:
                  type: integer
                  description: Attempts spent since the last progress.
                lastRetryTime:
                  type: string
                  format: date-time
                  description: When the last attempt failed.
                nextRetryTime:
                  type: string
                  format: date-time
                  description: When the next attempt is due.
                createdOnce:
                  type: array
                  items:
                    type: string
                  description: Children that will never be created again.
              default:
                observedGeneration: -1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: implementationspecs.agents.proompteng.ai
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: agents.proompteng.ai
  scope: Namespaced
  names:
    kind: ImplementationSpec
    listKind: ImplementationSpecList
    plural: implementationspecs
    singular: implementationspec
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Summary
          jsonPath: .spec.summary
          type: string
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: "A task: the prompt, and the parameters that it needs."
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                text:
                  type: string
                  maxLength: 131072
                  description: The prompt. {{key}} and ${key} are filled from parameters.
                summary:
                  type: string
                  maxLength: 256
                  description: The prompt, if text is blank.
                contract:
                  type: object
                  properties:
                    requiredKeys:
                      type: array
                      items:
                        type: string
                      maxItems: 50
                      description: Parameters that must not be blank.
                    mappings:
                      type: array
                      items:
                        type: object
                        properties:
                          from:
                            type: string
                          to:
                            type: string
                        required:
                          - from
                          - to
                      maxItems: 100
                      description: Each fills a missing parameter from another.
                description:
                  type: string
                acceptanceCriteria:
                  type: array
                  items:
                    type: string
                  maxItems: 50
                labels:
                  type: array
                  items:
                    type: string
                source:
                  type: object
                  properties:
                    provider:
                      type: string
                    externalId:
                      type: string
                    url:
                      type: string
                  required:
                    - provider
                vcsRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  required:
                    - name
              required:
                - text
            status:
              type: object
              properties:
                updatedAt:
                  type: string
                  description: An RFC 3339 time.
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that the conditions describe.
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                retryCount:
                  type: integer
                  description: Attempts spent since the last progress.
                lastRetryTime:
                  type: string
                  format: date-time
                  description: When the last attempt failed.
                nextRetryTime:
                  type: string
                  format: date-time
                  description: When the next attempt is due.
                createdOnce:
                  type: array
                  items:
                    type: string
                  description: Children that will never be created again.
              default:
                observedGeneration: -1
