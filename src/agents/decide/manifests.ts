import { stringifyJson, type ManifestOf } from '../../index.js'
import type {
  ConfigMap,
  EnvVar,
  Job,
  PersistentVolumeClaim,
  Pod,
  ResourceRequirements,
  Volume,
  VolumeMount,
} from '../../kube/kinds.js'
import type { RunVolume } from '../resources/run-spec.js'
import type { Settings } from '../settings.js'
import { cloneContainer, containerName, labelsFor, podFinalizer, runAnnotation } from './names.js'
import { messagePathOf, shellOf, supervisorScript } from './supervisor.js'
import { implementationFor, pullSecretsOf, type Task } from './task.js'
import { escapeForKubelet } from '../../workloads/index.js'
import { fillPrompt, render, renderForKubelet } from './template.js'
import { backoffLimitOf } from './workflow.js'
import { claimFor, claimGroupOf, workspaceFor } from './workspace.js'

const paths = {
  run: '/workspace/run.json',
  runner: '/workspace/agent-runner.json',
  systemPrompt: '/workspace/.codex/system-prompt.txt',
}

/** The children of one attempt. */
export interface Manifests {
  configMaps: ManifestOf<typeof ConfigMap>[]
  claim: ManifestOf<typeof PersistentVolumeClaim> | undefined
  job: ManifestOf<typeof Job>
}

export function manifestsFor(task: Task, settings: Settings): Manifests {
  const { run, attempt, agent, provider, config, workload } = task
  const { step } = attempt
  const { defaults } = agent.spec
  const scope = templateScope(task)
  const labels = childLabels(task)
  const mounts = [...fileMounts(task), ...(workload.volumes ?? []).map(workloadMount)]
  const workspace = workspaceFor(task, settings)
  const shell = shellOf(provider)
  const resources = mergedResources(task, settings)
  const container = {
    name: containerName,
    image: task.image,
    command: [
      ...(shell ? [shell, '-c', escapeForKubelet(supervisorScript(workspace.otherWriters)), 'sh'] : []),
      provider.spec.binary,
    ],
    args: provider.spec.argsTemplate?.map((argument) => renderForKubelet(argument, scope)),
    workingDir: workspace.workingDir,
    env: environment(task, scope, workspace.env),
    envFrom: run.spec.secrets?.map((name) => ({ secretRef: { name } })),
    resources,
    securityContext: config.securityContext,
    volumeMounts: [
      ...workspace.mounts,
      ...mounts.flatMap(({ volume, at }) => at.map((mount) => ({ name: volume.name, ...mount }))),
    ],
    terminationMessagePath: messagePathOf(shell, workspace.otherWriters),
  }
  const pod = {
    ...podSettingsOf(task, settings),
    restartPolicy: 'Never',
    // The kubelet enforces it, so it applies while this controller is down, and not while the pod waits for quota.
    activeDeadlineSeconds: (step?.timeoutSeconds ?? defaults?.timeoutSeconds) || undefined,
    terminationGracePeriodSeconds: config.terminationGracePeriodSeconds,
    // A quota counts the larger of an init container and the agent, so these add nothing.
    initContainers: workspace.initContainers.map((init) => ({ ...init, resources })),
    containers: [container],
    volumes: [...workspace.volumes, ...mounts.map(({ volume }) => volume)],
  }
  const inputs = provider.spec.inputFiles?.map(
    ({ content }, k) => [`input-${k}`, render(content, scope)] as const,
  )
  const backoffLimit = Math.max(
    0,
    backoffLimitOf(run, attempt, defaults?.retryLimit) - (run.status?.failedPods ?? 0),
  )
  const podMetadata = {
    labels: { ...config.podLabels, ...labels },
    annotations: { ...config.podAnnotations, [runAnnotation]: run.metadata.name },
    finalizers: [podFinalizer],
  }
  return {
    claim: claimFor(run),
    configMaps: [
      { metadata: { name: attempt.specName, labels }, data: specFiles(task, scope) },
      ...(inputs?.length
        ? [{ metadata: { name: attempt.inputsName, labels }, data: Object.fromEntries(inputs) }]
        : []),
    ],
    job: {
      metadata: { name: attempt.jobName, labels },
      spec: {
        backoffLimit,
        podFailurePolicy: backoffLimit > 0 ? onlyOwnFailures([...pod.initContainers, container]) : undefined,
        podReplacementPolicy: 'Failed',
        template: { metadata: podMetadata, spec: pod },
      },
    },
  }
}

/** Where and as whom each pod of a run is started. */
export function podSettingsOf(task: Task, settings: Settings): Partial<NonNullable<Pod['spec']>> {
  const { run, config } = task
  const fsGroup = claimGroupOf(run, settings)
  return {
    serviceAccountName: task.serviceAccount,
    securityContext: fsGroup ? { fsGroup, ...config.podSecurityContext } : config.podSecurityContext,
    nodeSelector: config.nodeSelector,
    tolerations: config.tolerations,
    affinity: config.affinity,
    topologySpreadConstraints: config.topologySpreadConstraints,
    priorityClassName: config.priorityClassName,
    schedulerName: config.schedulerName,
    imagePullSecrets: config.imagePullSecrets && pullSecretsOf(task).map((name) => ({ name })),
  }
}

/** The Job replaces a pod only if the agent or the clone has failed. What follows anything else is ours to decide. */
function onlyOwnFailures(containers: { name: string }[]): NonNullable<Job['spec']>['podFailurePolicy'] {
  const failure = { operator: 'NotIn', values: [0] }
  const counted = containers.filter(({ name }) => name === containerName || name === cloneContainer)
  return {
    rules: [
      { action: 'FailJob', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] },
      ...counted.map(({ name }) => ({ action: 'Count', onExitCodes: { containerName: name, ...failure } })),
      { action: 'FailJob', onExitCodes: failure },
    ],
  }
}

type Scope = ReturnType<typeof templateScope>

function templateScope({ run, agent, implementation, parameters }: Task) {
  const { name, uid, namespace } = run.metadata
  const { config = {}, env = [] } = agent.spec
  const { text, summary = '' } = implementation
  return {
    agentRun: { name, uid, namespace },
    agent: { name: agent.metadata.name, config, env },
    implementation,
    parameters,
    inputs: parameters,
    prompt: fillPrompt(text.trim() ? text : summary, parameters),
  }
}

function childLabels({ run, attempt, agent, provider }: Task): Record<string, string> {
  const source = implementationFor(run, attempt)
  return labelsFor({
    'agent-run': run.metadata.name,
    agent: agent.metadata.name,
    provider: provider.metadata.name,
    implementation: typeof source === 'string' ? source : undefined,
    step: attempt.step?.name,
    'step-index': attempt.step && String(attempt.index + 1),
  })
}

function specFiles({ run, agent, provider }: Task, scope: Scope): Record<string, string> {
  const { agentRun, implementation, parameters, prompt } = scope
  const { adapter, outputArtifacts = [] } = provider.spec
  const artifacts = outputArtifacts.map(({ name, ...places }) => ({
    name,
    ...Object.fromEntries(Object.entries(places).map(([field, place]) => [field, render(place, scope)])),
  }))
  const systemPrompt = agent.spec.defaults?.systemPrompt
  const json = (fields: object): string => stringifyJson({ provider: provider.metadata.name, ...fields }, 2)
  return {
    'run.json': json({
      agentRun,
      prompt,
      systemPrompt,
      implementation,
      parameters,
      artifacts,
      goal: run.spec.goal,
    }),
    'agent-runner.json': json({ inputs: parameters, adapter }),
  }
}

function environment({ agent, provider }: Task, scope: Scope, ofWorkspace: EnvVar[]): EnvVar[] {
  const { envTemplate = {}, secretEnv = [] } = provider.spec
  const variables: EnvVar[] = [
    ...ofWorkspace,
    { name: 'AGENT_RUN_SPEC', value: paths.run },
    { name: 'AGENT_RUNNER_SPEC_PATH', value: paths.runner },
    { name: 'AGENT_PROVIDER', value: provider.metadata.name },
    ...(agent.spec.defaults?.systemPromptRef
      ? [{ name: 'CODEX_SYSTEM_PROMPT_PATH', value: paths.systemPrompt }]
      : []),
    ...secretEnv.map(({ name, secretName, key, optional }) => ({
      name,
      valueFrom: { secretKeyRef: { name: secretName, key, optional } },
    })),
    ...Object.entries(envTemplate).map(([name, value]) => ({ name, value: renderForKubelet(value, scope) })),
    ...(agent.spec.env ?? []).map(({ name, value }) => ({ name, value: escapeForKubelet(value) })),
  ]
  return [...new Map(variables.map((variable) => [variable.name, variable])).values()]
}

export function mergedResources(
  { provider, config, workload }: Task,
  settings: Settings,
): ResourceRequirements {
  const layers = [settings.resources, provider.spec.workload?.resources, config.resources, workload.resources]
  const merged = (list: 'requests' | 'limits'): Record<string, string> =>
    Object.fromEntries(
      layers.flatMap((layer) =>
        Object.entries(layer?.[list] ?? {}).map(([name, value]) => [name, String(value)]),
      ),
    )
  return { requests: merged('requests'), limits: merged('limits') }
}

interface Mounted {
  volume: Volume
  at: Omit<VolumeMount, 'name'>[]
}

function fileMounts({ attempt, agent, provider }: Task): Mounted[] {
  const file = (subPath: string, mountPath: string) => ({ subPath, mountPath, readOnly: true })
  const mounted: Mounted[] = [
    {
      volume: { name: 'agentrun-spec', configMap: { name: attempt.specName } },
      at: [file('run.json', paths.run), file('agent-runner.json', paths.runner)],
    },
  ]
  const { inputFiles = [] } = provider.spec
  if (inputFiles.length > 0) {
    mounted.push({
      volume: { name: 'agentrun-inputs', configMap: { name: attempt.inputsName } },
      at: inputFiles.map(({ path }, k) => file(`input-${k}`, path)),
    })
  }
  const { systemPromptRef } = agent.spec.defaults ?? {}
  if (systemPromptRef) {
    const { kind, name, key } = systemPromptRef
    const items = [{ key, path: 'system-prompt.txt' }]
    const source =
      kind === 'Secret' ? { secret: { secretName: name, items } } : { configMap: { name, items } }
    mounted.push({
      volume: { name: 'agentrun-system-prompt', ...source },
      at: [file('system-prompt.txt', paths.systemPrompt)],
    })
  }
  return mounted
}

function workloadMount(volume: RunVolume): Mounted {
  const { type, name, mountPath, readOnly, claimName = '', secretName, medium, sizeLimit } = volume
  const sources = {
    emptyDir: { emptyDir: { medium, sizeLimit: sizeLimit?.toString() } },
    pvc: { persistentVolumeClaim: { claimName, readOnly } },
    secret: { secret: { secretName } },
  }
  return { volume: { name, ...sources[type] }, at: [{ mountPath, readOnly }] }
}
