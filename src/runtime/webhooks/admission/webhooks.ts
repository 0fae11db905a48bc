import { toMs } from '../../../base/duration.js'
import type { Client } from '../../../kube/client-types.js'
import { sameKind, type Kind } from '../../../kube/kind.js'
import type { Resource } from '../../../resource/resource-types.js'
import { hasConverters, versionsOf } from '../../../resource/versions.js'
import { fitName } from '../../../workloads/names.js'
import type { Admission, Operation } from '../../define/admission-types.js'
import { admissionsIn, hasWebhooks, resourcesOf, type Definition } from '../../define/definitions.js'
import {
  indirectSubresources,
  operationsOf,
  skippedRules,
  specSubresources,
  statusSubresources,
} from '../../define/subresources.js'
import { ifBindingHasMetadata } from './binding.js'
import type { Change } from './change-types.js'
import { decide, type Context, type Decision } from './decide.js'
import { unlessLettingGo, unlessOnlyStatus } from './excuses.js'
import { ifLostFieldsDiffer, keepLostFields } from './keep-lost-fields.js'
import type { Request } from './request.js'
import { checkStoredRules } from './stored-rules.js'

/** One call of a webhook. */
export interface Call {
  request: Request
  change: Change
  ctx: Context
  client: Client
  timeoutMs: number
}

export interface Rule {
  versions: string[]
  /** The object itself is `''`. */
  subresources: string[]
  operations: readonly Operation[]
}

/** One entry of a webhook configuration, and what answers it. */
export interface AdmissionWebhook extends Admission {
  type: 'mutate' | 'validate'
  name: string
  /** Tells apart the entries of one name. */
  suffix?: string
  rule: Rule
  /** With `Equivalent`, a request for any other version is converted first. */
  matchPolicy: 'Equivalent' | 'Exact'
  matchConditions: readonly { name: string; expression: string }[]
  /** Its requests hold a Scale, an Eviction or a Binding, which lacks the object's labels and fields. */
  isIndirect?: boolean
  failurePolicy: 'Fail' | 'Ignore'
  timeoutSeconds: number
  decide(call: Call): Decision | Promise<Decision>
}

export const pathOf = ({ type, name, suffix }: AdmissionWebhook): string =>
  `/${type}/${name}${suffix ? `/${suffix}` : ''}`

/** In the order in which they are called. */
export function admissionWebhooks(definitions: readonly Definition[]): AdmissionWebhook[] {
  if (!hasWebhooks(definitions)) return []
  const admissions = admissionsIn(definitions)
  const resources = resourcesOf(definitions)
  const taken = new Set(admissions.flatMap(({ handlers }) => handlers.name ?? []))
  const named = admissions.flatMap((each) =>
    webhooksOf(each, each.handlers.name ?? unusedName(each.kind, '', taken)),
  )
  // If no replica answers, the reconcile still finds an invalid spec, so this need not stop anyone's writes.
  const schemaChecks = resources
    .filter((kind) => !admissions.some((admission) => sameKind(admission.kind, kind) && checksAll(admission)))
    .flatMap((kind) =>
      webhooksOf({ kind, handlers: { failurePolicy: 'Ignore' } }, unusedName(kind, '-schema', taken)),
    )
  const forVersions = resources
    .filter(({ definition }) => hasConverters(definition))
    .flatMap((resource) => versionWebhooks(resource, unusedName(resource, '-versions', taken)))
  return [...forVersions, ...named, ...schemaChecks]
}

function webhooksOf(admission: Admission, name: string): AdmissionWebhook[] {
  const { kind, handlers } = admission
  const { failurePolicy = 'Fail', timeout = '10s', matchConditions = [] } = handlers
  const types = [
    ...(handlers.mutate ? (['mutate'] as const) : []),
    ...(validates(admission) ? (['validate'] as const) : []),
  ]
  return types.flatMap((type) => {
    const operations = [...new Set(operationsOf(admission))].filter(
      (operation) => type === 'validate' || operation !== 'DELETE',
    )
    const updates = operations.includes('UPDATE')
    const statuses = updates ? statusSubresources(kind) : []
    const subresources = ['', ...(updates ? specSubresources(kind) : []), ...statuses]
    const direct: AdmissionWebhook = {
      ...{ ...admission, type, name, failurePolicy },
      rule: { versions: [kind.version], subresources, operations },
      matchPolicy: 'Equivalent',
      matchConditions: [
        ...matchConditions,
        ...(operations.some((each) => each !== 'CREATE') ? [unlessLettingGo] : []),
        ...(statuses.length > 0 ? [unlessOnlyStatus(statuses)] : []),
      ],
      timeoutSeconds: Math.ceil(toMs(timeout) / 1000),
      decide: ({ change, ctx }) => decide(admission, type, change.object, ctx),
    }
    const indirect = indirectSubresources(kind, operations).map((suffix): AdmissionWebhook => ({
      ...{ ...direct, suffix, isIndirect: true },
      rule: {
        versions: ['*'],
        subresources: [suffix],
        operations: [suffix === 'scale' ? 'UPDATE' : 'CREATE'],
      },
      matchConditions: [
        ...matchConditions.filter(({ expression }) => !readsObjectOrOperation.test(expression)),
        ...(suffix === 'binding' ? [ifBindingHasMetadata] : []),
      ],
    }))
    return [direct, ...indirect]
  })
}

const readsObjectOrOperation = /\b(object|oldObject|operation|kind|subResource)\b/

/** They make a write through one version mean the same as through another. */
function versionWebhooks(resource: Resource, name: string): AdmissionWebhook[] {
  const versions = versionsOf(resource.definition).map((version) => version.name)
  const common = { kind: resource, handlers: {}, name, matchPolicy: 'Exact', failurePolicy: 'Fail' } as const
  const keeper: AdmissionWebhook = {
    ...common,
    type: 'mutate',
    rule: { versions, subresources: [''], operations: ['UPDATE'] },
    matchConditions: [ifLostFieldsDiffer],
    timeoutSeconds: 10,
    decide: ({ change }) => keepLostFields(change),
  }
  const { spec, status } = skippedRules(resource)
  const subresources = [...(spec ? ['', 'scale'] : []), ...(status ? ['status'] : [])]
  const checker: AdmissionWebhook = {
    ...common,
    type: 'validate',
    rule: { versions: versions.slice(1), subresources, operations: ['CREATE', 'UPDATE'] },
    matchConditions: [unlessLettingGo],
    timeoutSeconds: 10,
    decide: ({ request, change, client, timeoutMs }) =>
      checkStoredRules(resource, request, change, client, timeoutMs),
  }
  return spec || status ? [keeper, checker] : [keeper]
}

const validates = ({ handlers }: Admission): boolean => handlers.validate !== undefined || !handlers.mutate

/** Each validating webhook checks the schema first, so one that sees every write is enough. */
function checksAll(admission: Admission): boolean {
  const { operations, selector, namespaceSelector, matchConditions } = admission.handlers
  return validates(admission) && !operations && !selector && !namespaceSelector && !matchConditions
}

function unusedName({ kind }: Kind, suffix: string, taken: Set<string>): string {
  for (let count = 1; ; count++) {
    const name = fitName(kind.toLowerCase(), { suffix: count > 1 ? `${suffix}-${count}` : suffix })
    if (taken.has(name)) continue
    taken.add(name)
    return name
  }
}
