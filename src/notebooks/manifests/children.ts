// What the validation pod and the build have in common.
import { checkout, type Checkout, type CheckoutOptions, type GitSource } from '../../git/index.js'
import type { EnvVar, ResourceRequirements, SecurityContext, Volume, VolumeMount } from '../../kube/kinds.js'
import { fitName } from '../../workloads/index.js'
import type { Job } from '../resources/resource.js'
import type { Settings } from '../settings.js'
import type { BuildConfig, Spec } from '../resources/spec.js'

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

export const workMount = { name: `${ownVolumePrefix}work`, mountPath: workFolder }

export const ownMounts: VolumeMount[] = [
  workMount,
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

export const checkoutFor = (
  git: GitSource,
  { gitImage: image, runAsUser }: Settings,
  options: Pick<CheckoutOptions, 'name' | 'folder' | 'commitFile'>,
): Checkout =>
  checkout(git, {
    ...options,
    workspace: workMount,
    image,
    runAsUser: runAsUser === 'auto' ? runAsUser : undefined,
  })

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
