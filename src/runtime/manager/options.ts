import { isList } from '../../kube/json.js'
import { resourceName } from '../../kube/kind.js'
import type { World } from '../../kube/world.js'
import { checkNamespaces } from '../../workloads/names.js'
import { toMs } from '../../base/duration.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { UsageError } from '../../base/usage-error.js'
import { isOwnResource } from '../../resource/resource.js'
import { admissionsIn, controllersIn, isDefinition, type Definition } from '../define/definitions.js'
import { webhookSite, type WebhookSite } from '../define/webhook-site.js'
import { defaultLeaseName, defaultProgramName } from '../leader/lease-name.js'
import { electionSettings, type ElectionSettings } from '../leader/options.js'
import type { ManagerOptions } from './types.js'

const durations = ['shutdownTimeout', 'requestTimeout', 'watchTimeout'] as const
const optionNames = [
  ...'controllers kubeconfig context namespaces leaderElection metricsAddress healthProbeAddress'.split(' '),
  ...durations,
  ...'webhooks throttle log clock connectionClock random'.split(' '),
]

export function checkManagerOptions(options: ManagerOptions): void {
  const { controllers, namespaces = [] } = options
  if (!isList(controllers) || controllers.length === 0 || !controllers.every(isDefinition)) {
    throw new UsageError(
      'createManager needs { controllers: [...] }, with at least one from defineController or defineAdmission.',
    )
  }
  refuseUnknownOptions('createManager', options, optionNames)
  for (const name of durations) {
    const tooShort = toMs(options[name] ?? 1, name) === 0 && name !== 'shutdownTimeout'
    if (tooShort) throw new UsageError(`${name} must be longer than 0.`)
  }
  checkNamespaces(namespaces)
  checkControllerSet(controllers)
}

/** The objects by which a manager's replicas find each other, and by which the API server finds them. */
export interface Place {
  election: ElectionSettings | undefined
  site: WebhookSite | undefined
}

/** `namespace` is that of the pod, or of the kubeconfig's context. */
export function placeOf(options: ManagerOptions, namespace: string, { id }: Pick<World, 'id'>): Place {
  const { controllers, leaderElection, webhooks = {} } = options
  const defaults = { namespace, name: () => defaultLeaseName(controllers), id }
  const election = leaderElection
    ? electionSettings(typeof leaderElection === 'object' ? leaderElection : {}, defaults)
    : undefined
  const home = election?.lease ?? { namespace, name: defaultProgramName(controllers) }
  return { election, site: webhookSite(controllers, webhooks, home, process.env) }
}

/** Refuses controllers and admissions that would get in each other's way. */
export function checkControllerSet(definitions: readonly Definition[]): void {
  const names = admissionsIn(definitions).flatMap(({ handlers }) => handlers.name ?? [])
  const repeated = names.find((name, index) => names.indexOf(name) < index)
  if (repeated) throw new UsageError(`Two admissions are named ${repeated}. Give one another name.`)

  const controllers = controllersIn(definitions)
  for (const [position, { name, kind, options }] of controllers.entries()) {
    for (const other of controllers.slice(0, position)) {
      const sameResource = resourceName(other.kind) === resourceName(kind)
      if (other.name === name)
        throw new UsageError(`Two controllers are named ${name}. Give one another name.`)
      if (sameResource && isOwnResource(kind) && isOwnResource(other.kind)) {
        throw new UsageError(
          `Controllers ${other.name} and ${name} would both keep the status of ${kind.kind}. Give one a copy of the resource with external: true.`,
        )
      }
      if (sameResource && options.finalizer && options.finalizer.name === other.options.finalizer?.name) {
        throw new UsageError(
          `Controllers ${other.name} and ${name} share the finalizer ${options.finalizer.name}. Give each its own.`,
        )
      }
    }
  }
}
