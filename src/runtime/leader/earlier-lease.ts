import { UsageError } from '../../base/usage-error.js'
import type { Client } from '../../kube/client-types.js'
import { Lease } from '../../kube/kinds.js'
import { isOwnResource } from '../../resource/resource.js'
import { configOf } from '../define/define-controller.js'
import { controllersIn, type Definition } from '../define/definitions.js'
import { Identity } from '../ownership/identity.js'
import { asNamePart, defaultProgramName, howToNameTheLease, namePartsOf } from './lease-name.js'
import type { ElectionSettings } from './options.js'

// Another machine's clock wrote the time of the renewal.
const skewMs = 60_000

/**
 * A default name changes when a program loses a controller, gains its first one, gains a built-in module or
 * renames its controller. So this refuses to begin a new Lease while another is held that may be the default of such an earlier release.
 */
export async function refuseSecondLease(
  client: Client,
  { namespace, name }: ElectionSettings['lease'],
  {
    controllers: definitions,
    namespaces,
  }: { controllers: readonly Definition[]; namespaces?: readonly string[] },
  now: number,
): Promise<void> {
  // An election works without the permission to list.
  const leases = await client.list(Lease, { namespace }).catch(() => [])
  // A program that has led under this name before must go on starting, whatever its neighbours are called.
  if (leases.some(({ metadata }) => metadata.name === name)) return
  const held = leases.filter(
    (lease) => isHeld(lease, now) && /^evenkeel-(?!.*-shard-\d+$)/.test(lease.metadata.name),
  )
  if (held.length === 0) return
  const parts = [
    ...namePartsOf(definitions),
    ...(await earlierNames(client, definitions, namespaces)).map(asNamePart),
  ]
  const mayBeOurs = (other: string): boolean =>
    other === defaultProgramName([]) || parts.some((part) => `${other}-`.includes(`-${part}-`))
  const earlier = held.find((lease) => mayBeOurs(lease.metadata.name))
  if (!earlier) return
  throw new UsageError(
    `The Lease ${namespace}/${earlier.metadata.name} is held by ${earlier.spec?.holderIdentity}, which may be an earlier release of this program. So this release needs the name of its Lease. ${howToNameTheLease}`,
  )
}

/** What `takeOver` and the stored objects say that the controllers were called. */
async function earlierNames(
  client: Client,
  definitions: readonly Definition[],
  namespaces: readonly string[] = [],
): Promise<string[]> {
  const configs = controllersIn(definitions).map(configOf)
  const names = new Set<string>()
  for (const config of configs) {
    const { kind } = config
    const identity = new Identity(config, { id: undefined, controllers: configs.map(({ name }) => name) })
    for (const name of identity.earlierNames()) names.add(name)
    if (!isOwnResource(kind)) continue
    for (const namespace of kind.namespaced && namespaces.length > 0 ? namespaces : [undefined]) {
      // The informers report a kind that cannot be listed.
      const objects = await client.list(kind, { namespace, metadataOnly: true }).catch(() => [])
      for (const name of objects.flatMap((object) => identity.earlierNames(object))) names.add(name)
    }
  }
  return [...names]
}

export function isHeld({ spec }: Lease, now: number): boolean {
  const { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = spec ?? {}
  return Boolean(holderIdentity) && now < Date.parse(renewTime) + leaseDurationSeconds * 1000 + skewMs
}
