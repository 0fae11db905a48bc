// Which requests a webhook or a policy is for.
import { resourceName } from '../../../kube/kind.js'
import type { LabelSelector } from '../../../kube/selector.js'
import type { Call } from '../call.js'
import type { ResourceType } from '../objects/types.js'
import { selects } from '../selection.js'
import { versionsOf } from '../served.js'
import type { Attempt } from './attempt.js'

export const admissionGroup = 'admissionregistration.k8s.io'

interface Rule {
  operations?: string[]
  apiGroups?: string[]
  apiVersions?: string[]
  resources?: string[]
  scope?: string
}

interface Criteria {
  rules?: Rule[]
  matchPolicy?: string
  namespaceSelector?: LabelSelector
  objectSelector?: LabelSelector
}

/** The version in which the request matches, if it does. */
export function matchedType(call: Call, criteria: Criteria, attempt: Attempt): ResourceType | undefined {
  const { store, type, route } = call
  const { rules = [], matchPolicy, namespaceSelector, objectSelector } = criteria
  // Otherwise a broken webhook could not be removed.
  if (type.group === admissionGroup) return undefined
  const others = matchPolicy === 'Exact' ? [] : versionsOf(store, resourceName(type))
  const matched = [type, ...others].find((each) =>
    rules.some((rule) => covers(rule, each, route.subresource, attempt)),
  )
  if (!matched) return undefined
  const objects = [attempt.object, attempt.oldObject].filter((object) => object !== undefined)
  const namespace =
    call.resource === 'namespaces' ? objects[0] : store.get('namespaces', undefined, route.namespace)
  if (namespace && !selects(namespaceSelector, namespace.metadata.labels)) return undefined
  return objects.some(({ metadata }) => selects(objectSelector, metadata.labels)) ? matched : undefined
}

const isOrAny = (pattern: string, value: string): boolean => pattern === '*' || pattern === value

function covers(rule: Rule, type: ResourceType, subresource: string, { operation }: Attempt): boolean {
  const has = (patterns: string[] = [], value: string): boolean =>
    patterns.some((each) => isOrAny(each, value))
  return (
    has(rule.apiGroups, type.group) &&
    has(rule.apiVersions, type.version) &&
    has(rule.operations, operation) &&
    isOrAny(rule.scope ?? '*', type.namespaced ? 'Namespaced' : 'Cluster') &&
    (rule.resources ?? []).some((pattern) => {
      const [main = '', sub = ''] = pattern.split('/')
      return isOrAny(main, type.plural) && isOrAny(sub, subresource)
    })
  )
}
