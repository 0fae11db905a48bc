// What is at /workspace in an attempt's pod, and how it gets there.
import { checkoutEnv, clone, type GitAuthor } from '../../git/index.js'
import type { ManifestOf } from '../../index.js'
import type { Container, EnvVar, PersistentVolumeClaim, Volume, VolumeMount } from '../../kube/kinds.js'
import type { RunSpec, RunVolume } from '../resources/run-spec.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { childName, cloneContainer, labelsFor } from './names.js'
import { shellOf, type OtherWriters } from './supervisor.js'
import type { Task } from './task.js'

type Storage = NonNullable<RunSpec['workspace']>['storage']

export interface Workspace {
  volumes: Volume[]
  mounts: VolumeMount[]
  initContainers: Container[]
  env: EnvVar[]
  otherWriters: OtherWriters
  workingDir?: string
}

export const workspaceMount = { name: 'agentrun-workspace', mountPath: '/workspace' }
export const checkoutFolder = 'repo'
const sizeForPush = '10Gi'

/** A push has its own pod, so it needs a claim even if the run asks for none. */
const storageOf = ({ spec: { workspace } }: AgentRun): Storage | undefined =>
  workspace?.storage ?? (workspace?.git?.push ? { size: sizeForPush } : undefined)

/** The claim that lasts for the run. A run that resumes another has that run's. */
export const claimNameOf = (run: AgentRun): string | undefined =>
  run.status?.workspace?.claimName ?? (storageOf(run) && childName(run, 'workspace'))

/** The claim that the run has made without asking for storage. */
export const claimOnlyForPush = (run: AgentRun): string | undefined =>
  storageOf(run) && !run.spec.workspace?.storage ? childName(run, 'workspace') : undefined

/** The group that makes a new claim writable. */
export const claimGroupOf = (run: AgentRun, { gitRunAsUser }: Settings): number | undefined =>
  claimNameOf(run) && gitRunAsUser !== 'auto' ? gitRunAsUser : undefined

export const authorOf = ({ spec }: AgentRun): GitAuthor =>
  spec.workspace?.git?.author ?? { name: spec.agentRef.name, email: `${spec.agentRef.name}@agents.invalid` }

/** The volume that the run itself puts at /workspace. */
export const givenWorkspace = ({ workload }: Task): RunVolume | undefined =>
  workload.volumes?.find(({ mountPath }) => mountPath.replace(/\/+$/, '') === workspaceMount.mountPath)

/** The claim to create, unless the run needs none or has one. */
export function claimFor(run: AgentRun): ManifestOf<typeof PersistentVolumeClaim> | undefined {
  const { size, storageClassName, accessMode } = storageOf(run) ?? {}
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
  const { run, provider } = task
  const given = givenWorkspace(task)
  const claimName = claimNameOf(run)
  const shell = shellOf(provider)
  const isAskedFor = run.spec.workspace !== undefined || claimName !== undefined
  // Only where it must be: a volume hides what the image has there, and an emptyDir makes a plain drain refuse the pod.
  const needsVolume = claimName !== undefined || (!given && (isAskedFor || isConfined(task)))
  const volume = claimName ? { persistentVolumeClaim: { claimName } } : { emptyDir: {} }
  const workspace: Workspace = {
    volumes: needsVolume ? [{ name: workspaceMount.name, ...volume }] : [],
    mounts: needsVolume ? [workspaceMount] : [],
    initContainers: needsVolume && shell && !isAskedFor ? [copyFromImage(task, shell)] : [],
    env: [],
    otherWriters: claimName ? 'earlierAttempts' : given?.type === 'pvc' ? 'otherPods' : 'nobody',
  }

  const { git } = run.spec.workspace ?? {}
  if (!git) return workspace
  const mount = { ...workspaceMount, name: given?.name ?? workspaceMount.name }
  const inCheckout = {
    ...workspace,
    env: checkoutEnv(mount),
    workingDir: `${workspaceMount.mountPath}/${checkoutFolder}`,
  }
  const { commit } = run.status?.workspace ?? {}
  if (commit && (claimName ?? given?.type === 'pvc')) return inCheckout
  const { container, volumes } = clone(git, {
    name: cloneContainer,
    workspace: mount,
    folder: checkoutFolder,
    id: claimName ?? run.metadata.uid,
    author: authorOf(run),
    fallbackBranch: childName(run),
    pushBranch: git.push,
    // Each attempt gets the commit that the first got, though the branch may have moved.
    commit,
    image: settings.gitImage,
    runAsUser: settings.gitRunAsUser,
  })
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
  command: [shell, '-c', `cp -a ${workspaceMount.mountPath}/. /evenkeel-workspace 2>/dev/null || true`],
  volumeMounts: [{ ...workspaceMount, mountPath: '/evenkeel-workspace' }],
  securityContext: config.securityContext,
})
