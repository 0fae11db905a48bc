// How much of a ResourceQuota an object uses. Admission charges it, and the quota controller counts it again.
import type { Container, PersistentVolumeClaim, Pod, ResourceQuota, Service } from '../../../kube/kinds.js'
import { formatQuantity, nanosOf } from '../objects/quantity.js'
import { NotModelled, type Stored } from '../objects/types.js'
import type { Store } from '../store.js'

/** Quantities by name, such as `{ 'requests.cpu': '500m' }`. */
export type Usage = Record<string, string>

export const amountOf = (quantity: string | undefined): bigint => nanosOf(quantity ?? '0') ?? 0n

/** With `sign` -1, the difference. The result has the sort of suffix of the first that is not zero. */
export const addQuantities = (a = '0', b = '0', sign = 1n): string =>
  formatQuantity(amountOf(a) + sign * amountOf(b), amountOf(a) === 0n ? b : a)

function sum(usages: Usage[], combine: (a?: string, b?: string) => string = addQuantities): Usage {
  const total: Usage = {}
  for (const usage of usages) for (const name in usage) total[name] = combine(total[name], usage[name])
  return total
}

const larger = (a = '0', b = '0'): string => (amountOf(a) < amountOf(b) ? b : a)

const countedByName = [
  'configmaps',
  'secrets',
  'replicationcontrollers',
  'resourcequotas',
  'services',
  'persistentvolumeclaims',
]

export function usageOf(resource: string, object: Stored): Usage {
  const count = { [`count/${resource}`]: '1', ...(countedByName.includes(resource) && { [resource]: '1' }) }
  if (resource === 'pods') return { ...count, ...podUsage(object as Stored & Pod) }
  if (resource === 'services') return { ...count, ...serviceUsage(object as Stored & Service) }
  if (resource === 'persistentvolumeclaims')
    return { ...count, ...claimUsage(object as Stored & PersistentVolumeClaim) }
  return resource === 'events' ? {} : count
}

function podUsage({ spec, status }: Pod): Usage {
  if (!spec || status?.phase === 'Succeeded' || status?.phase === 'Failed') return {}
  const usage: Usage = { pods: '1' }
  for (const side of ['requests', 'limits'] as const) {
    const of = ({ resources }: Container): Usage => resources?.[side] ?? {}
    // A sidecar runs beside all that starts after it, and any other init container runs alone.
    const sidecars: Usage[] = []
    const peaks = (spec.initContainers ?? []).map((container) => {
      const peak = sum([of(container), ...sidecars])
      if (container.restartPolicy === 'Always') sidecars.push(of(container))
      return peak
    })
    const most = sum([sum([...spec.containers.map(of), ...sidecars]), ...peaks], larger)
    for (const [name, amount] of Object.entries(most)) {
      const isExtended = name.includes('/')
      if (side === 'requests' || !isExtended) usage[`${side}.${name}`] = amount
      if (side === 'requests' && !isExtended) usage[name] = amount
    }
  }
  return usage
}

function serviceUsage({ spec }: Service): Usage {
  const isBalanced = spec?.type === 'LoadBalancer'
  const hasPorts = spec?.type === 'NodePort' || (isBalanced && spec.allocateLoadBalancerNodePorts !== false)
  const ports = spec?.ports?.filter(({ nodePort }) => hasPorts || nodePort) ?? []
  return { 'services.loadbalancers': isBalanced ? '1' : '0', 'services.nodeports': `${ports.length}` }
}

function claimUsage({ spec }: PersistentVolumeClaim): Usage {
  const storage = spec?.resources?.requests?.storage ?? '0'
  const ofClass = spec?.storageClassName && `${spec.storageClassName}.storageclass.storage.k8s.io`
  return {
    'requests.storage': storage,
    ...(ofClass && { [`${ofClass}/persistentvolumeclaims`]: '1', [`${ofClass}/requests.storage`]: storage }),
  }
}

export function isInScope({ spec }: ResourceQuota, resource: string, object: Stored): boolean {
  const scopes = [
    ...(spec?.scopes ?? []).map((scopeName) => ({ scopeName, operator: 'Exists', values: undefined })),
    ...(spec?.scopeSelector?.matchExpressions ?? []),
  ]
  return scopes.every(({ scopeName, operator, values = [] }) => {
    if (resource !== 'pods') return false
    const pod = object as Stored & Pod
    if (scopeName.endsWith('Terminating'))
      return (pod.spec?.activeDeadlineSeconds !== undefined) === (scopeName === 'Terminating')
    if (scopeName.endsWith('BestEffort'))
      return (pod.status?.qosClass === 'BestEffort') === (scopeName === 'BestEffort')
    if (scopeName !== 'PriorityClass') throw new NotModelled(`the quota scope ${scopeName}`)
    const name = pod.spec?.priorityClassName
    const isFound = name !== undefined && (!operator.endsWith('In') || values.includes(name))
    return isFound === (operator === 'In' || operator === 'Exists')
  })
}

/** The resource whose objects count against one entry of a quota. */
export function resourceCountedBy(name: string): string {
  if (name.startsWith('count/')) return name.slice('count/'.length)
  if (name.startsWith('services.')) return 'services'
  if (name === 'requests.storage' || name.includes('.storageclass.storage.k8s.io/'))
    return 'persistentvolumeclaims'
  return countedByName.includes(name) ? name : 'pods'
}

/** What a quota's `status.used` should be. */
export function usedBy(store: Store, quota: ResourceQuota): Usage {
  const used: Usage = {}
  for (const name in quota.spec?.hard) {
    const resource = resourceCountedBy(name)
    used[name] = store
      .list(resource, quota.metadata.namespace)
      .filter((object) => isInScope(quota, resource, object))
      .reduce((total, object) => addQuantities(total, usageOf(resource, object)[name]), '0')
  }
  return used
}
