// A Binding gives a Pod its node, and also merges its own labels and annotations into the Pod's.
import { equal, own } from '../../../kube/json.js'
import type { KubeObject } from '../../../kube/kind.js'
import type { Change } from './change-types.js'
import type { Request } from './request.js'

/** An older way to the subresource `pods/binding`. */
export const bindingsResource = 'bindings'

export const withoutBindingsResource = (request: Request): Request =>
  request.resource?.resource === bindingsResource && !request.resource.group
    ? { ...request, resource: { ...request.resource, resource: 'pods' }, subResource: 'binding' }
    : request

// The API server adds these to every Binding, from the node.
const topologyLabels = ['topology.kubernetes.io/zone', 'topology.kubernetes.io/region']

/** The scheduler's own Bindings carry nothing else, so they never wait for a replica. */
export const ifBindingHasMetadata = {
  name: 'evenkeel.dev/binding-has-metadata',
  expression:
    'has(object.metadata.annotations) || ' +
    `object.metadata.?labels.orValue({}).exists(name, !(name in ${JSON.stringify(topologyLabels)}))`,
}

type Marks = Record<string, string> | undefined

/** The node is left out, or a rule against Pods that choose their own would stop the scheduler too. */
export function changeByBinding(binding: KubeObject, old: KubeObject, dryRun: boolean): Change | undefined {
  const { metadata } = old
  const labels = merged(metadata.labels, binding.metadata.labels)
  const annotations = merged(metadata.annotations, binding.metadata.annotations)
  const object = { ...old, metadata: { ...metadata, labels, annotations } }
  if (equal(object, old)) return undefined
  return {
    ...{ operation: 'UPDATE', object, old, dryRun },
    requestFor: (mutated) => ({
      ...binding,
      metadata: {
        ...binding.metadata,
        labels: changed(metadata.labels, mutated.metadata.labels),
        annotations: changed(metadata.annotations, mutated.metadata.annotations),
      },
    }),
  }
}

const merged = (stored: Marks, sent: Marks): Marks => (sent ? { ...stored, ...sent } : stored)

const changed = (stored: Marks = {}, wanted: Marks = {}): Marks =>
  Object.fromEntries(Object.entries(wanted).filter(([name, value]) => own(stored, name) !== value))
