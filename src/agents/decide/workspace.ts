// What is at /workspace in an attempt's pod, and how it gets there.
import { checkout, checkoutEnv } from '../../git/index.js'
import type { ManifestOf } from '../../index.js'
import type { Container, EnvVar, PersistentVolumeClaim, Volume, VolumeMount } from '../../kube/kinds.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { childName, cloneContainer, labelsFor } from './names.js'
import { shellOf, type OtherWriters } from './supervisor.js'
import type { Task } from './task.js'

export interface Workspace {
  volumes: Volume[]
  mounts: VolumeMount[]
  initContainers: Container[]
  env: EnvVar[]
  otherWriters: OtherWriters
  workingDir?: string
  /** The group that makes a new claim writable. */
  fsGroup?: number
}

const own = { name: 'agentrun-workspace', mountPath: '/workspace' }
const checkoutFolder = 'repo'

/** The claim that lasts for the run. A run that resumes another has that run's. */
export const claimNameOf = (run: AgentRun): string | undefined =>
  run.status?.workspace?.claimName ?? (run.spec.workspace?.storage && childName(run, 'workspace'))

/** The claim to create, unless the run needs none or has one. */
export function claimFor(run: AgentRun): ManifestOf<typeof PersistentVolumeClaim> | undefined {
  const { size, storageClassName, accessMode } = run.spec.workspace?.storage ?? {}
  if (size === undefined || run.status?.workspace?.claimName) return undefined
  return {
    metadata: { name: claimNameOf(run), labels: labelsFor({ 'agent-run': run.metadata.name }) },
    spec: {
      accessModes: [accessMode ?? 'ReadWriteOnce'],
      storageClassName,
      resources: { requests: { storage: String(size) } },
    },
  }
}

export function workspaceFor(task: Task, settings: Settings): Workspace {
  const { run, workload, provider } = task
  const given = workload.volumes?.find(({ mountPath }) => mountPath.replace(/\/+$/, '') === own.mountPath)
  const claimName = claimNameOf(run)
  const shell = shellOf(provider)
  const isAskedFor = run.spec.workspace !== undefined || claimName !== undefined
  // Only where it must be: a volume hides what the image has there, and an emptyDir makes a plain drain refuse the pod.
  const needsVolume = claimName !== undefined || (!given && (isAskedFor || isConfined(task)))
  const volume = claimName ? { persistentVolumeClaim: { claimName } } : { emptyDir: {} }
  const workspace: Workspace = {
    volumes: needsVolume ? [{ name: own.name, ...volume }] : [],
    mounts: needsVolume ? [own] : [],
    initContainers: needsVolume && shell && !isAskedFor ? [copyFromImage(task, shell)] : [],
    env: [],
    otherWriters: claimName ? 'earlierAttempts' : given?.type === 'pvc' ? 'otherPods' : 'nobody',
    fsGroup: claimName && settings.gitRunAsUser !== 'auto' ? settings.gitRunAsUser : undefined,
  }

  const { git } = run.spec.workspace ?? {}
  if (!git) return workspace
  const mount = { ...own, name: given?.name ?? own.name }
  const inCheckout = {
    ...workspace,
    env: checkoutEnv(mount),
    workingDir: `${own.mountPath}/${checkoutFolder}`,
  }
  const { commit } = run.status?.workspace ?? {}
  if (commit && (claimName ?? given?.type === 'pvc')) return inCheckout
  // Each attempt gets the commit that the first got, though the branch may have moved.
  const { container, volumes } = checkout(
    { ...git, ref: commit ?? git.ref },
    {
      name: cloneContainer,
      workspace: mount,
      folder: checkoutFolder,
      image: settings.gitImage,
      runAsUser: settings.gitRunAsUser,
    },
  )
  return { ...inCheckout, initContainers: [container], volumes: [...workspace.volumes, ...volumes] }
}

/** Whether the run's own settings keep it from writing in the folder that the container runtime would make. */
const isConfined = ({ config: { podSecurityContext, securityContext } }: Task): boolean =>
  Boolean(securityContext?.readOnlyRootFilesystem) ||
  [podSecurityContext, securityContext].some((context) => context?.runAsNonRoot ?? context?.runAsUser)

const copyFromImage = ({ image, config }: Task, shell: string): Container => ({
  name: 'workspace',
  image,
  // What this user cannot read, the agent could not have read either.
  command: [shell, '-c', `cp -a ${own.mountPath}/. /evenkeel-workspace 2>/dev/null || true`],
  volumeMounts: [{ ...own, mountPath: '/evenkeel-workspace' }],
  securityContext: config.securityContext,
})
