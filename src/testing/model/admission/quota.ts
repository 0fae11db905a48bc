import type { Pod, ResourceQuota } from '../../../kube/kinds.js'
import { isDryRun, type Call } from '../call.js'
import type { Stored } from '../objects/types.js'
import { builtInType } from '../served.js'
import { forbidden } from '../statuses.js'
import type { Attempt } from './attempt.js'
import { addQuantities, amountOf, isInScope, resourceCountedBy, usageOf, type Usage } from './quota-usage.js'

/** Charges each quota at once, even if the write then fails. Only the quota controller gives room back. */
export function chargeQuota(call: Call, { object, oldObject }: Attempt): void {
  const { store, resource, route, type } = call
  if (!object || !route.namespace || route.subresource) return
  if (oldObject && resource !== 'services' && resource !== 'persistentvolumeclaims') return
  const quotas = store.list('resourcequotas', route.namespace) as (Stored & ResourceQuota)[]
  if (quotas.length === 0) return
  const refuse = (why: string): Error => forbidden(type, object.metadata.name, why)
  const usage = usageOf(resource, object)
  const before = oldObject ? usageOf(resource, oldObject) : {}
  const charged = quotas.flatMap((quota) => {
    const { hard = {}, used = {} } = quota.status ?? {}
    const names = Object.keys(hard)
      .filter((name) => resourceCountedBy(name) === resource)
      .sort()
    if (names.length === 0 || !isInScope(quota, resource, object)) return []
    const unstated = resource === 'pods' && unstatedIn(object as Stored & Pod, names)
    if (unstated) throw refuse(`failed quota: ${quota.metadata.name}: must specify ${unstated}`)
    if (names.some((name) => used[name] === undefined))
      throw refuse(`status unknown for quota: ${quota.metadata.name}, resources: ${names.join()}`)
    const requested: Usage = {}
    const total = { ...used }
    for (const name of names.filter((name) => amountOf(usage[name]) > amountOf(before[name]))) {
      requested[name] = addQuantities(usage[name], before[name], -1n)
      total[name] = addQuantities(used[name], requested[name])
    }
    const exceeded = Object.keys(requested).filter((name) => amountOf(total[name]) > amountOf(hard[name]))
    if (exceeded.length > 0) {
      const of = (amounts: Usage): string => exceeded.map((name) => `${name}=${amounts[name]}`).join()
      const figures = `requested: ${of(requested)}, used: ${of(used)}, limited: ${of(hard)}`
      throw refuse(`exceeded quota: ${quota.metadata.name}, ${figures}`)
    }
    return Object.keys(requested).length > 0 ? { ...quota, status: { hard, used: total } } : []
  })
  if (!isDryRun(call)) for (const quota of charged) store.put(builtInType('resourcequotas'), quota)
}

/** A quota on CPU or memory makes each container state its own. */
function unstatedIn({ spec }: Pod, names: string[]): string {
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])]
  return names
    .flatMap((name) => {
      const [, side, what] = /^(?:(requests|limits)\.)?(cpu|memory)$/.exec(name) ?? []
      const lacking = containers.filter(
        ({ resources }) => what && !resources?.[side === 'limits' ? side : 'requests']?.[what],
      )
      const listed = lacking.map((container) => container.name).sort()
      return listed.length > 0 ? `${name} for: ${listed.join()}` : []
    })
    .join('; ')
}
