// What an API server would make of a write, as far as a preview or a plan needs it.
import { createHash } from 'node:crypto'
import type { ApplyOptions, JsonPatchStep } from '../../kube/client-types.js'
import { UsageError } from '../../base/usage-error.js'
import { equal, isFields, isList, merge, own, put, type Fields } from '../../kube/json.js'
import { keyOf, type FieldSet, type KubeObject, type Manifest } from '../../kube/kind.js'
import { extract } from '../../runtime/managed-fields/extract.js'
import { ownedFields } from '../../runtime/managed-fields/trim.js'

export type Stored = KubeObject & Fields

/** Adds what the server would. The uid follows from the name, so that one preview's objects fit the next. */
export function asStored(
  object: Manifest & Pick<KubeObject, 'apiVersion' | 'kind'>,
  before?: Stored,
): Stored {
  const { name = '', namespace } = object.metadata
  const id = `${object.kind} ${keyOf({ namespace, name })}`
  const { uid = createHash('sha256').update(id).digest('hex').slice(0, 32), generation = 1 } =
    before?.metadata ?? object.metadata
  const stored: Stored = {
    ...object,
    metadata: {
      creationTimestamp: '2000-01-01T00:00:00Z',
      resourceVersion: '1',
      ...object.metadata,
      name,
      uid,
      generation,
    },
  }
  if (before && !equal(before.spec, stored.spec)) stored.metadata.generation = generation + 1
  return stored
}

/** The lists that several writers share, each with the key of its items. Any other list is replaced whole. */
const listKeys: Record<string, string> = { conditions: 'type', ownerReferences: 'uid' }

function fieldsOf(value: unknown, name = ''): FieldSet {
  const key = listKeys[name]
  if (key && isList(value)) {
    const items = value.filter(isFields)
    return Object.fromEntries(
      items.map((item) => [`k:${JSON.stringify({ [key]: item[key] })}`, fieldsOf(item)]),
    )
  }
  const fields = Object.entries(isFields(value) ? value : {}).filter(([, inner]) => inner !== undefined)
  return Object.fromEntries(fields.map(([field, inner]) => [`f:${field}`, fieldsOf(inner, field)]))
}

/** The fields of a manifest that a field manager can own. */
function contentOf(
  { metadata, status, ...body }: Manifest & { status?: unknown },
  subresource?: string,
): Fields {
  if (subresource) return { status }
  const { labels, annotations, finalizers, ownerReferences } = metadata
  const owned = { labels, annotations, finalizers, ownerReferences }
  return {
    ...body,
    apiVersion: undefined,
    kind: undefined,
    metadata: Object.values(owned).some(Boolean) ? owned : undefined,
  }
}

/** Records that a field manager has applied the fields of `manifest`. */
export function withManager<T extends Manifest>(object: T, manifest: Manifest, options: ApplyOptions): T {
  const { fieldManager: manager, subresource } = options
  const others = object.metadata.managedFields?.filter(
    (entry) => entry.manager !== manager || entry.subresource !== subresource,
  )
  const entry = {
    manager,
    operation: 'Apply',
    subresource,
    fieldsV1: fieldsOf(contentOf(manifest, subresource)),
  }
  return { ...object, metadata: { ...object.metadata, managedFields: [...(others ?? []), entry] } }
}

export function afterApply(current: Stored | undefined, manifest: Manifest, options: ApplyOptions): Manifest {
  const owned = current && ownedFields(current, options.fieldManager ?? '', options.subresource)
  const earlier = owned && Object.keys(owned).length > 0 ? extract(current, owned) : {}
  const applied = replacing(current ?? {}, earlier, contentOf(manifest, options.subresource))
  return withManager(asManifest(applied), manifest, options)
}

/** `live` with the fields of `next` in place of those of `earlier`. */
function replacing(live: unknown, earlier: unknown, next: unknown, name = ''): unknown {
  const key = listKeys[name]
  if (key && isList(live)) {
    const keyIn = (item: unknown): unknown => (isFields(item) ? item[key] : item)
    const ours = [earlier, next].filter(isList).flat().map(keyIn)
    return [...(isList(next) ? next : []), ...live.filter((item) => !ours.includes(keyIn(item)))]
  }
  if (!isFields(live) || !isFields(next ?? earlier)) return next
  const [was, now] = [isFields(earlier) ? earlier : {}, isFields(next) ? next : {}]
  const result = { ...live }
  for (const field of new Set([...Object.keys(was), ...Object.keys(now)])) {
    if (own(was, field) !== undefined || own(now, field) !== undefined)
      put(result, field, replacing(own(live, field), own(was, field), own(now, field), field))
  }
  return next === undefined && equal(result, {}) ? undefined : result
}

export function afterPatch(current: Stored, patch: unknown): Manifest {
  if (!isList(patch)) return asManifest(merge(current, patch))
  // The runtime's only JSON patches add a finalizer or remove one.
  const [change, ...more] = (patch as JsonPatchStep[]).filter(({ op }) => op !== 'test')
  const withFinalizers = (finalizers: unknown): Manifest =>
    asManifest(merge(current, { metadata: { finalizers } }))
  const [matched, position] = /^\/metadata\/finalizers(?:\/(\d+))?$/.exec(change?.path ?? '') ?? []
  if (matched && more.length === 0) {
    if (change?.op === 'add' && !position) return withFinalizers(change.value)
    if (change?.op === 'remove' && position)
      return withFinalizers(current.metadata.finalizers?.toSpliced(Number(position), 1))
  }
  throw new UsageError('preview cannot apply a JSON patch. Test this with startTestEnv.')
}

export const asManifest = (value: unknown): Manifest => ({ metadata: {}, ...(isFields(value) && value) })
