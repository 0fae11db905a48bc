import { toMs } from '../../../base/duration.js'
import { sameKind } from '../../../kube/kind.js'
import { fitName } from '../../../workloads/names.js'
import type { Admission, Operation } from '../../define/admission-types.js'
import { admissionsIn, hasWebhooks, resourcesOf, type Definition } from '../../define/definitions.js'

/** One entry of a webhook configuration, and the admission that it calls. */
export interface AdmissionWebhook extends Admission {
  type: 'mutate' | 'validate'
  name: string
  path: string
  operations: readonly Operation[]
  failurePolicy: 'Fail' | 'Ignore'
  timeoutSeconds: number
}

/** In the order in which they are called. */
export function admissionWebhooks(definitions: readonly Definition[]): AdmissionWebhook[] {
  if (!hasWebhooks(definitions)) return []
  const admissions = admissionsIn(definitions)
  // If no replica answers, the reconcile still finds an invalid spec, so this need not stop anyone's writes.
  const schemaChecks = resourcesOf(definitions)
    .filter((kind) => !admissions.some((admission) => sameKind(admission.kind, kind) && checksAll(admission)))
    .map((kind): Admission => ({ kind, handlers: { failurePolicy: 'Ignore' } }))
  const all = [...admissions, ...schemaChecks]
  const taken = new Set(all.flatMap(({ handlers }) => handlers.name ?? []))
  return all.flatMap((admission) => {
    const { handlers } = admission
    const { operations = ['CREATE', 'UPDATE'], failurePolicy = 'Fail', timeout = '10s' } = handlers
    const name =
      handlers.name ?? unusedName(admission, schemaChecks.includes(admission) ? '-schema' : '', taken)
    const webhook = (type: AdmissionWebhook['type']): AdmissionWebhook => ({
      ...{ ...admission, type, name, failurePolicy },
      path: `/${type}/${name}`,
      operations: operations.filter((operation) => type === 'validate' || operation !== 'DELETE'),
      timeoutSeconds: Math.ceil(toMs(timeout) / 1000),
    })
    return [
      ...(handlers.mutate ? [webhook('mutate')] : []),
      ...(validates(admission) ? [webhook('validate')] : []),
    ]
  })
}

const validates = ({ handlers }: Admission): boolean => handlers.validate !== undefined || !handlers.mutate

/** Each validating webhook checks the schema first, so one that sees every write is enough. */
function checksAll(admission: Admission): boolean {
  const { operations, selector, namespaceSelector } = admission.handlers
  return validates(admission) && !operations && !selector && !namespaceSelector
}

function unusedName({ kind }: Admission, suffix: string, taken: Set<string>): string {
  for (let count = 1; ; count++) {
    const name = fitName(kind.kind.toLowerCase(), { suffix: count > 1 ? `${suffix}-${count}` : suffix })
    if (taken.has(name)) continue
    taken.add(name)
    return name
  }
}
