import { stringifyJson } from '../../../kube/json-text.js'
import { fieldOf, isFields, isList, type Fields } from '../../../kube/json.js'
import { isOfKind, type KubeObject } from '../../../kube/kind.js'
import { Namespace } from '../../../kube/kinds.js'
import { appliedAnnotation, appliedByPrefix, recordAnnotation } from '../../../runtime/ownership/marks.js'
import { earlierImagesAnnotation } from '../../../workloads/images.js'
import { fakesKind, type Ignored } from '../scenario/ignore.js'
import { isBuiltIn, labelOf, namespaceFinalizer, type Snapshot } from './snapshot.js'

/** An object as it is compared: each leaf as JSON, by its path. */
export interface Flat {
  /** Such as `ConfigMap hello`. */
  label: string
  kind: string
  fields: Map<string, string>
  /** Each path before it was masked. */
  names: Map<string, string>
  /** The fakes have none. */
  object: KubeObject | undefined
}

/** Objects by their labels, masked. */
export type FlatState = Map<string, Flat>

export type Mask = (text: string) => string

/** @param mask is applied to names and keys, and before sorting lists whose order does not matter */
export function flatten(
  { objects, fakes, namespace }: Snapshot,
  ignored: Ignored,
  mask: Mask = (text) => text,
): FlatState {
  const state: FlatState = new Map()
  const add = (kind: string, label: string, content: unknown, object?: KubeObject): void => {
    if (ignored(kind)) return
    const fields = new Map<string, string>()
    const names = new Map<string, string>()
    const walk = (value: unknown, path: string, name: string): void => {
      if (value === undefined || ignored(kind, path) || ignored(kind, name)) return
      if (!isFields(value) && !isList(value)) {
        fields.set(path, stringifyJson(value))
        return void names.set(path, name)
      }
      const hasNoOrder =
        kind === fakesKind || /^(metadata\.(finalizers|owners)|status\.createdOnce)$/.test(path)
      const entries = Object.entries(value)
      if (hasNoOrder)
        entries.sort(by(([key, inner]) => mask(JSON.stringify(isList(value) ? inner : [key, inner]))))
      const taken = new Set<string>()
      for (const [index, [key, inner]] of entries.entries()) {
        const step = unique(isList(value) ? String(index) : mask(key), taken)
        taken.add(step)
        walk(inner, path ? `${path}.${step}` : step, name ? `${name}.${key}` : key)
      }
    }
    walk(content, '', '')
    state.set(unique(`${kind} ${mask(label.slice(kind.length))}`, state), {
      label,
      kind,
      fields,
      names,
      object,
    })
  }
  // Children whose names are random are told apart by their owners, and then by their age.
  for (const object of objects.toSorted(
    by(({ metadata }) => mask(metadata.ownerReferences?.[0]?.name ?? '')),
  ))
    add(object.kind, labelOf(object.kind, object.metadata, namespace), comparableFields(object), object)
  add(fakesKind, fakesKind, fakes)
  return state
}

const by =
  <T>(keyFor: (item: T) => string) =>
  (a: T, b: T): number =>
    keyFor(a).localeCompare(keyFor(b))

function unique(name: string, taken: { has(name: string): boolean }): string {
  for (let count = 1; ; count++) {
    const candidate = count === 1 ? name : `${name}(${count})`
    if (!taken.has(candidate)) return candidate
  }
}

/** The names that `comparableFields` uses, whether or not any object has them. */
export const metadataNames = ['labels', 'annotations', 'finalizers', 'owners', 'deleting']

/** An object without the fields that depend on its history, such as versions and timestamps. */
function comparableFields(object: KubeObject): Fields {
  const { labels, annotations, ownerReferences, deletionTimestamp } = object.metadata
  const finalizers = object.metadata.finalizers?.filter((name) => name !== namespaceFinalizer)
  const owners = ownerReferences?.map(({ kind, name }) => `${kind}/${name}`)
  return {
    ...object,
    ...(isOfKind(Namespace, object) && { spec: undefined }),
    metadata: {
      ...{ labels, finalizers, owners, deleting: deletionTimestamp && true },
      annotations: Object.fromEntries(
        Object.entries(annotations ?? {}).filter(([name]) => !recordsHistory(name)),
      ),
    },
    status: statusOf(object),
  }
}

const recordsHistory = (annotation: string): boolean =>
  [
    'deployment.kubernetes.io/revision',
    'node.alpha.kubernetes.io/ttl',
    recordAnnotation,
    appliedAnnotation,
    earlierImagesAnnotation,
  ].includes(annotation) || annotation.startsWith(appliedByPrefix)

function statusOf(object: KubeObject): Fields | undefined {
  const status = fieldOf(object, 'status')
  const writers = object.metadata.managedFields?.filter(({ subresource }) => subresource === 'status') ?? []
  // The status that Kubernetes writes for built-in kinds depends on timing, so it is not compared.
  const isKubernetes =
    isBuiltIn(object) && writers.every(({ manager = '' }) => /^kube-|^scripted-kubelet$/.test(manager))
  if (!isFields(status) || isKubernetes) return undefined
  const listed = (isList(status.conditions) ? status.conditions : []).filter(isFields)
  const conditions = listed.map(
    ({ type, ...rest }) => [String(type), { ...rest, observedGeneration: undefined }] as const,
  )
  const isRetrying = listed.some(({ reason }) => reason === 'Retriable')
  return {
    ...status,
    conditions: Object.fromEntries(conditions),
    observedGeneration:
      status.observedGeneration &&
      (status.observedGeneration === object.metadata.generation ? 'latest' : 'behind'),
    // The check skips retry delays, so the attempt count of an object that keeps failing is arbitrary.
    ...(isRetrying && { retryCount: undefined, lastRetryTime: undefined, nextRetryTime: undefined }),
  }
}
