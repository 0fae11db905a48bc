import { UsageError } from '../../base/usage-error.js'
import type { Client } from '../../kube/client-types.js'
import { Lease } from '../../kube/kinds.js'
import type { Definition } from '../define/definitions.js'
import { defaultProgramName, howToNameTheLease, namePartsOf } from './lease-name.js'
import type { ElectionSettings } from './options.js'

// Another machine's clock wrote the time of the renewal.
const skewMs = 60_000

/**
 * A default name changes when a program loses a controller, gains its first one or gains a built-in module. So this
 * refuses to begin a new Lease while another is held that may be the default of such an earlier release.
 */
export async function refuseSecondLease(
  client: Client,
  { namespace, name }: ElectionSettings['lease'],
  definitions: readonly Definition[],
  now: number,
): Promise<void> {
  // An election works without the permission to list.
  const leases = await client.list(Lease, { namespace }).catch(() => [])
  // A program that has led under this name before must go on starting, whatever its neighbours are called.
  if (leases.some(({ metadata }) => metadata.name === name)) return
  const parts = namePartsOf(definitions)
  const mayBeOurs = (other: string): boolean =>
    other === defaultProgramName([]) ||
    (/^evenkeel-(?!.*-shard-\d+$)/.test(other) && parts.some((part) => `${other}-`.includes(`-${part}-`)))
  const earlier = leases.find((lease) => isHeld(lease, now) && mayBeOurs(lease.metadata.name))
  if (!earlier) return
  throw new UsageError(
    `The Lease ${namespace}/${earlier.metadata.name} is held by ${earlier.spec?.holderIdentity}, which may be an earlier release of this program. So this release needs the name of its Lease. ${howToNameTheLease}`,
  )
}

function isHeld({ spec }: Lease, now: number): boolean {
  const { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = spec ?? {}
  return Boolean(holderIdentity) && now < Date.parse(renewTime) + leaseDurationSeconds * 1000 + skewMs
}
