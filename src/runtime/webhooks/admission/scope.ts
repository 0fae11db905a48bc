// Which requests a webhook is for. The API server decides that, but during a rollout by another release's entries.
import { compileSelector, requirementsOf, type LabelSelector } from '../../../kube/selector.js'
import { isBuiltIn } from '../../define/subresources.js'
import type { WebhookSite } from '../../define/webhook-site.js'
import type { Request } from './request.js'
import type { AdmissionWebhook } from './webhooks.js'

export type Requirements = NonNullable<LabelSelector['matchExpressions']>

const nameLabel = 'kubernetes.io/metadata.name'

/** `watched` are the namespaces that the manager watches. */
export function namespaceRequirements(
  { kind, handlers: { namespaceSelector } }: AdmissionWebhook,
  { url, service }: WebhookSite,
  watched: readonly string[],
): Requirements {
  const own = requirementsOf(namespaceSelector ?? '')
  const askedFor = own.flatMap(({ key, operator, values = [] }) =>
    key === nameLabel && operator === 'In' ? values : [],
  )
  const asksForAll = namespaceSelector !== undefined && own.length === 0
  // A webhook that is down must not keep its own pods, or the cluster's, from starting.
  const vital = isBuiltIn(kind) && !asksForAll ? ['kube-system', ...(url ? [] : [service.namespace])] : []
  const exempt = [...new Set(vital)].filter((name) => !askedFor.includes(name))
  return [
    ...own,
    ...(watched.length > 0 && kind.namespaced
      ? [{ key: nameLabel, operator: 'In', values: [...watched] }]
      : []),
    ...(exempt.length > 0 ? [{ key: nameLabel, operator: 'NotIn', values: exempt }] : []),
  ]
}

/** Leaves aside the object's labels. It is `undefined` if only the API server can tell. */
export function isFor(
  webhook: AdmissionWebhook,
  namespaces: Requirements,
  request: Request,
): boolean | undefined {
  const { kind, rule, handlers } = webhook
  const { resource, subResource = '', operation, namespace } = request
  if (!resource) return undefined
  const byName = namespaces.filter(({ key }) => key === nameLabel)
  const matches =
    (resource.group ?? '') === kind.group &&
    resource.resource === kind.plural &&
    rule.versions.some((version) => version === '*' || version === resource.version) &&
    rule.subresources.includes(subResource) &&
    rule.operations.includes(operation) &&
    (!namespace || compileSelector({ matchExpressions: byName }).matches({ [nameLabel]: namespace }))
  if (!matches) return false
  return byName.length === namespaces.length && !handlers.matchConditions ? true : undefined
}
