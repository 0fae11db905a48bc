// What the validation pod and the build have in common.
import type {
  Container,
  EnvVar,
  ResourceRequirements,
  SecurityContext,
  Volume,
  VolumeMount,
} from '../../kube/kinds.js'
import { escapeForKubelet, fitName } from '../../workloads/index.js'
import type { Job } from '../resources/resource.js'
import type { Settings } from '../settings.js'
import type { BuildConfig, Source, Spec } from '../resources/spec.js'

export const workFolder = '/workspace'
export const codeFolder = '/evenkeel'
export const ownVolumePrefix = 'evenkeel-'

const uidLabel = 'mlops.dev/job-uid'
const componentLabel = 'app.kubernetes.io/component'
const components = { validation: 'validation-pod', build: 'tekton-build', runner: 'notebook-runner' }
type Role = keyof typeof components

/** Selects one role's objects, of one job or of all. Tekton copies a build's labels to its pod. */
export const selectorFor = (role: Role, job?: Job): string =>
  `${componentLabel}=${components[role]},${uidLabel}${job ? `,${uidLabel}=${job.metadata.uid}` : ''}`

export function nameFor(role: Role, { metadata, status }: Job): string {
  const attempt = status?.attempt?.number ?? 1
  const suffix = role === 'runner' || attempt === 1 ? `-${role}` : `-${role}-${attempt}`
  return fitName(metadata.name, { suffix })
}

export const metadataFor = (role: Role, job: Job): { name: string; labels: Record<string, string> } => ({
  name: nameFor(role, job),
  labels: {
    app: 'jupyter-notebook-validator',
    notebookvalidationjob: job.metadata.name.length > 63 ? fitName(job.metadata.name) : job.metadata.name,
    [componentLabel]: components[role],
    [uidLabel]: job.metadata.uid,
  },
})

export const variables = (values: Record<string, string | undefined>): EnvVar[] =>
  Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [{ name, value }]))

export function resourcesOf(resources: Spec['podConfig']['resources'] = {}): ResourceRequirements {
  const asText = (amounts: Record<string, string | number> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, String(amount)]))
  return { limits: asText(resources.limits), requests: asText(resources.requests) }
}

export const ownVolumes = (job: Job): Volume[] => [
  { name: `${ownVolumePrefix}work`, emptyDir: {} },
  { name: `${ownVolumePrefix}code`, configMap: { name: nameFor('runner', job) } },
]

export const ownMounts: VolumeMount[] = [
  { name: `${ownVolumePrefix}work`, mountPath: workFolder },
  { name: `${ownVolumePrefix}code`, mountPath: codeFolder, readOnly: true },
]

/** A Secret's volume and mount. Only the containers that are given the mount can read it. */
export function secretMount(name: string, secretName: string, optional?: boolean): [Volume, VolumeMount] {
  return [
    { name: ownVolumePrefix + name, secret: { secretName, optional } },
    { name: ownVolumePrefix + name, mountPath: `${codeFolder}-${name}`, readOnly: true },
  ]
}

export const restricted: SecurityContext = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
}

/** ssh refuses to run as a user that /etc/passwd lacks, and every image has `nobody`. */
export const asNobody = ({ runAsUser }: Settings): SecurityContext => ({
  ...restricted,
  runAsUser: runAsUser === 'auto' ? undefined : 65_534,
})

/** The container that checks a repository out into `folder`, and the volumes that it needs. */
export function checkout(
  name: string,
  { url, ref, credentialsSecret }: Source['git'],
  folder: string,
  settings: Settings,
): { container: Container; volumes: Volume[] } {
  const [volume, mount] = credentialsSecret ? secretMount(name, credentialsSecret) : []
  const container = {
    name,
    image: settings.gitImage,
    command: ['sh', `${codeFolder}/fetch.sh`],
    args: [escapeForKubelet(url), escapeForKubelet(ref), folder, ...(mount ? [mount.mountPath] : [])],
    volumeMounts: mount ? [...ownMounts, mount] : ownMounts,
    securityContext: asNobody(settings),
  }
  return { container, volumes: volume ? [volume] : [] }
}

/**
 * The registry that a job's image is pushed to. The configured secret is used only for the configured host.
 */
export function registryOf(
  { strategyConfig = {} }: BuildConfig,
  settings: Settings,
): { registry?: string; secret?: string } {
  const registry = strategyConfig.registry || settings.registry
  const defaultSecret = hostOf(registry) === hostOf(settings.registry) ? settings.registrySecret : undefined
  return { registry, secret: strategyConfig.registrySecret || defaultSecret }
}

export const hostOf = (registry: string | undefined): string | undefined => registry?.split('/')[0]
