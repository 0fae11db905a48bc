# Written by scripts/chart.js. Change the controller, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notebookvalidationjobs.mlops.mlops.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: mlops.mlops.dev
  scope: Namespaced
  names:
    kind: NotebookValidationJob
    listKind: NotebookValidationJobList
    plural: notebookvalidationjobs
    singular: notebookvalidationjob
    shortNames:
      - nvj
      - nvjob
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          jsonPath: .status.phase
          type: string
        - name: Notebook
          jsonPath: .spec.notebook.path
          type: string
        - name: Message
          jsonPath: .status.message
          priority: 1
          type: string
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: Runs a Jupyter notebook from git once, and records the result of each cell.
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
                notebook:
                  type: object
                  properties:
                    path:
                      type: string
                      maxLength: 1024
                      pattern: \.ipynb$
                      description: The notebook, from the root of the repository.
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
                      required:
                        - url
                        - ref
                  required:
                    - path
                    - git
                goldenNotebook:
                  type: object
                  properties:
                    path:
                      type: string
                      maxLength: 1024
                      pattern: \.ipynb$
                      description: The notebook, from the root of the repository.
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
                      required:
                        - url
                        - ref
                  required:
                    - path
                    - git
                  description: A notebook whose saved outputs the run must match.
                timeout:
                  type: string
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  default: 30m
                  description: For each attempt to run the notebook.
                parameters:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Variables to set after the cell that is tagged parameters.
                output:
                  type: object
                  properties:
                    claimName:
                      type: string
                      minLength: 1
                    path:
                      type: string
                      minLength: 1
                      maxLength: 1024
                      description: "From the root of the claim. Default: <job name>.ipynb."
                  required:
                    - claimName
                  description: "A volume claim for the executed notebook. Default: it is kept in the pod's log."
                ttlSecondsAfterFinished:
                  type: integer
                  minimum: 0
                  description: Deletes the job this long after it finishes.
                podConfig:
                  type: object
                  properties:
                    containerImage:
                      type: string
                      minLength: 1
                      description: It needs python3. A built image takes its place.
                    serviceAccountName:
                      type: string
                      default: default
                    resources:
                      type: object
                      properties:
                        limits:
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                        requests:
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                    env:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          value:
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                    minLength: 1
                                  optional:
                                    type: boolean
                                required:
                                  - name
                                  - key
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                    minLength: 1
                                  optional:
                                    type: boolean
                                required:
                                  - name
                                  - key
                        required:
                          - name
                    envFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              optional:
                                type: boolean
                            required:
                              - name
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              optional:
                                type: boolean
                            required:
                              - name
                    credentials:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: Secrets whose keys become environment variables.
                    volumes:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          persistentVolumeClaim:
                            type: object
                            properties:
                              claimName:
                                type: string
                                minLength: 1
                              readOnly:
                                type: boolean
                            required:
                              - claimName
                          configMap:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              items:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      minLength: 1
                                    path:
                                      type: string
                                      minLength: 1
                                    mode:
                                      type: integer
                                  required:
                                    - key
                                    - path
                              defaultMode:
                                type: integer
                              optional:
                                type: boolean
                            required:
                              - name
                          secret:
                            type: object
                            properties:
                              secretName:
                                type: string
                                minLength: 1
                              items:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      minLength: 1
                                    path:
                                      type: string
                                      minLength: 1
                                    mode:
                                      type: integer
                                  required:
                                    - key
                                    - path
                              defaultMode:
                                type: integer
                              optional:
                                type: boolean
                            required:
                              - secretName
                          emptyDir:
                            type: object
                            properties:
                              medium:
                                type: string
                              sizeLimit:
                                x-kubernetes-int-or-string: true
                        required:
                          - name
                        x-kubernetes-validations:
                          - rule: "[has(self.persistentVolumeClaim), has(self.configMap), has(self.secret), has(self.emptyDir)].exists_one(x, x)"
                            message: needs exactly one of persistentVolumeClaim, configMap, secret and emptyDir
                      maxItems: 100
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                    volumeMounts:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          mountPath:
                            type: string
                            pattern: ^\/
                          subPath:
                            type: string
                          readOnly:
                            type: boolean
                        required:
                          - name
                          - mountPath
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - mountPath
                    tolerations:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                            enum:
                              - Equal
                              - Exists
                            default: Equal
                          value:
                            type: string
                          effect:
                            type: string
                          tolerationSeconds:
                            type: integer
                    nodeSelector:
                      type: object
                      additionalProperties:
                        type: string
                    affinity:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    securityContext:
                      type: object
                      properties:
                        runAsUser:
                          type: integer
                          minimum: 1
                        runAsGroup:
                          type: integer
                          minimum: 0
                        fsGroup:
                          type: integer
                          minimum: 0
                    buildConfig:
                      type: object
                      properties:
                        enabled:
                          type: boolean
                          default: false
                        strategy:
                          type: string
                          enum:
                            - tekton
                            - s2i
                            - kaniko
                            - shipwright
                            - custom
                          default: tekton
                        baseImage:
                          type: string
                          minLength: 1
                          default: quay.io/jupyter/minimal-notebook:latest
                        dockerfile:
                          type: string
                          pattern: ^[a-zA-Z0-9._/-]+$
                        preferDockerfile:
                          type: boolean
                          default: false
                          description: Uses a root Dockerfile even if there are requirements.
                        requirementsFile:
                          type: string
                        requirementsSources:
                          type: array
                          items:
                            type: string
                            minLength: 1
                          description: Where to look for requirements, in order.
                        autoGenerateRequirements:
                          type: boolean
                          default: true
                          description: Looks for requirements.txt in the usual places.
                        fallbackStrategy:
                          type: string
                          enum:
                            - warn
                            - fail
                            - auto
                          default: warn
                        strategyConfig:
                          type: object
                          additionalProperties:
                            type: string
                          description: Takes registry and registrySecret.
                        timeout:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          default: 15m
                        resources:
                          type: object
                          properties:
                            limits:
                              type: object
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                            requests:
                              type: object
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                          description: "For the step that builds. Default: the CPU and memory of podConfig.resources."
                  required:
                    - containerImage
                comparisonConfig:
                  type: object
                  properties:
                    strategy:
                      type: string
                      enum:
                        - exact
                        - normalized
                      default: normalized
                    floatingPointTolerance:
                      type: string
                      pattern: ^([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?$
                      description: "By how much two decimal numbers may differ. Default: by 1 part in 100,000."
                    ignoreTimestamps:
                      type: boolean
                      default: true
                    ignoreExecutionCount:
                      type: boolean
                      default: true
                    customTimestampPatterns:
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 500
                      maxItems: 100
                      default: []
                    ignoreOutputTypes:
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 200
                      maxItems: 100
                      default: []
                validationConfig:
                  type: object
                  properties:
                    kernel:
                      type: string
                      description: Runs under this kernel, whichever the notebook names.
                    level:
                      type: string
                      enum:
                        - learning
                        - development
                        - staging
                        - production
                    cellTimeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    allowErrors:
                      type: boolean
                      description: Lets every cell raise.
                    strictMode:
                      type: boolean
                      description: Fails on stderr, on warnings, if a raises-exception cell does not raise, and if the golden copy has no output to compare.
                    failOnStderr:
                      type: boolean
                    failOnWarnings:
                      type: boolean
                    detectSilentFailures:
                      type: boolean
                    requireExplicitExitCodes:
                      type: boolean
                    checkOutputTypes:
                      type: boolean
                    verifyAssertions:
                      type: boolean
                    expectedOutputs:
                      type: array
                      items:
                        type: object
                        properties:
                          cell:
                            type: integer
                        required:
                          - cell
                        x-kubernetes-preserve-unknown-fields: true
                modelValidation:
                  type: object
                  properties:
                    enabled:
                      type: boolean
                      default: true
                  x-kubernetes-preserve-unknown-fields: true
                  description: Not supported. A job that enables it fails.
              required:
                - notebook
                - podConfig
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Initializing
                    - Building
                    - BuildComplete
                    - ValidationRunning
                    - Succeeded
                    - Failed
                    - Pending
                    - Running
                message:
                  type: string
                startTime:
                  type: string
                  format: date-time
                completionTime:
                  type: string
                  format: date-time
                validationPodName:
                  type: string
                commit:
                  type: string
                  description: The commit that the notebook ran from.
                goldenCommit:
                  type: string
                executedNotebook:
                  type: object
                  properties:
                    claimName:
                      type: string
                    path:
                      type: string
                    podName:
                      type: string
                    outputsLeftOut:
                      type: integer
                  description: "Where the executed notebook is: on a claim, or in a pod's log for `evenkeel notebook fetch`."
                buildStatus:
                  type: object
                  properties:
                    phase:
                      type: string
                      enum:
                        - Pending
                        - Running
                        - Complete
                        - Failed
                    message:
                      type: string
                    strategy:
                      type: string
                    buildName:
                      type: string
                    commit:
                      type: string
                      description: What was built, and so what is validated.
                    imageReference:
                      type: string
                    startTime:
                      type: string
                      format: date-time
                    completionTime:
                      type: string
                      format: date-time
                    duration:
                      type: string
                attempt:
                  type: object
                  properties:
                    number:
                      type: integer
                    generation:
                      type: integer
                    startTime:
                      type: string
                      format: date-time
                    blockedSince:
                      type: string
                      format: date-time
                      description: Since when an outage has kept each build from starting.
                  required:
                    - number
                  description: The present try, which names its pod or build, and the spec that it is for.
                results:
                  type: array
                  items:
                    type: object
                    properties:
                      cellIndex:
                        type: integer
                      status:
                        type: string
                        enum:
                          - Success
                          - Failure
                          - Skipped
                      executionTime:
                        type: string
                      output:
                        type: string
                      errorMessage:
                        type: string
                    required:
                      - cellIndex
                      - status
                comparisonResult:
                  type: object
                  properties:
                    strategy:
                      type: string
                      enum:
                        - exact
                        - normalized
                        - fuzzy
                        - semantic
                    result:
                      type: string
                      enum:
                        - matched
                        - failed
                        - skipped
                    totalCells:
                      type: integer
                    matchedCells:
                      type: integer
                    mismatchedCells:
                      type: integer
                    diffs:
                      type: array
                      items:
                        type: object
                        properties:
                          cellIndex:
                            type: integer
                          cellType:
                            type: string
                            enum:
                              - code
                              - markdown
                              - raw
                          diffType:
                            type: string
                            enum:
                              - output_mismatch
                              - execution_error
                              - missing_cell
                              - extra_cell
                          severity:
                            type: string
                            enum:
                              - minor
                              - major
                              - critical
                          expected:
                            type: string
                          actual:
                            type: string
                          diff:
                            type: string
                        required:
                          - cellIndex
                          - cellType
                          - diffType
                          - severity
                  required:
                    - strategy
                    - result
                    - totalCells
                    - matchedCells
                    - mismatchedCells
                truncated:
                  type: string
                  description: What was left out to keep the status small.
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
