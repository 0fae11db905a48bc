import { messageOf } from '../../base/usage-error.js'
import { stringifyJson } from '../../kube/json-text.js'
import { valueAt } from '../../kube/json.js'
import { resourceName } from '../../kube/kind.js'
import { compileSelector, type LabelSelector } from '../../kube/selector.js'
import type { Call } from './call.js'
import { NotModelled, type Stored } from './objects/types.js'
import { badRequest } from './statuses.js'

type Test = (object: Stored) => boolean

const compiled = new WeakMap<LabelSelector, ReturnType<typeof compileSelector>>()

/** Whether a selector that an object holds picks these labels. An empty one picks all. */
export function selects(
  selector: LabelSelector | undefined,
  labels: Record<string, string> | undefined,
): boolean {
  if (!selector?.matchLabels && !selector?.matchExpressions) return true
  let found = compiled.get(selector)
  if (!found) compiled.set(selector, (found = compileSelector(selector)))
  return found.matches(labels)
}

/** Which objects a list, a watch or a deletion of a collection is about. It takes them as they are stored. */
export function selectionOf(call: Call): Test {
  const { namespace, query } = call.route
  const tests = termsOf(query.fieldSelector).map((term) => fieldTest(call, term))
  if (query.labelSelector) tests.push(labelTest(query.labelSelector))
  return (object) =>
    (!namespace || object.metadata.namespace === namespace) && tests.every((test) => test(object))
}

function labelTest(text: string): Test {
  if (/[<>]/.test(text)) throw new NotModelled('a label selector that compares numbers')
  try {
    const selector = compileSelector(text)
    return ({ metadata }) => selector.matches(metadata.labels)
  } catch (error) {
    throw badRequest(`unable to parse requirement: ${messageOf(error)}`)
  }
}

interface Term {
  field: string
  equals: boolean
  value: string
}

export function termsOf(selector = ''): Term[] {
  return (selector.match(/(?:\\.|[^,])+/g) ?? []).map((term) => {
    const [, field, operator, value = ''] = /^(.*?)(!=|==|=)(.*)$/s.exec(term) ?? []
    if (field === undefined) throw badRequest(`invalid selector: '${selector}'; can't understand '${term}'`)
    return { field, equals: operator !== '!=', value: value.replace(/\\(.)/g, '$1') }
  })
}

/** What selects built-in kinds besides their names. Each entry is `name[:path][=value if absent]`. */
const builtInFields: Record<string, string> = {
  pods: 'spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName spec.hostNetwork=false status.phase status.podIP status.nominatedNodeName',
  nodes: 'spec.unschedulable=false',
  namespaces: 'status.phase',
  secrets: 'type',
  services: 'spec.clusterIP spec.type',
  replicationcontrollers: 'status.replicas=0',
  'jobs.batch': 'status.successful:status.succeeded=0',
  'certificatesigningrequests.certificates.k8s.io': 'spec.signerName',
  events: `${eventFields('involvedObject')} source:source.component reportingComponent`,
  'events.events.k8s.io': `${eventFields('regarding')} reportingController:reportingComponent`,
}

function eventFields(subject: string): string {
  const fields = ['kind', 'namespace', 'name', 'uid', 'apiVersion', 'resourceVersion', 'fieldPath']
  return `reason type ${fields.map((field) => `${subject}.${field}:involvedObject.${field}`).join(' ')}`
}

function fieldTest({ type }: Call, { field, equals, value }: Term): Test {
  const own = type.custom ? type.selectableFields : builtInFields[resourceName(type)]?.split(' ')
  const entry = ['metadata.name', 'metadata.namespace', ...(own ?? [])].find(
    (each) => each.split(/[:=]/)[0] === field,
  )
  if (!entry) {
    const onlyNames = `"${field}" is not a known field selector: only "metadata.name", "metadata.namespace"`
    throw badRequest(own ? `field label not supported: ${field}` : onlyNames)
  }
  const [, path = field, absent = ''] = /^[^:=]*(?::([^=]*))?(?:=(.*))?$/.exec(entry) ?? []
  const steps = path.split('.')
  return (object) => {
    const found = valueAt(object, steps) ?? absent
    return ((typeof found === 'string' ? found : stringifyJson(found)) === value) === equals
  }
}
