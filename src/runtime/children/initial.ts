import { TerminalError } from '../../failure/errors.js'
import { clone, isFields, isList, own, put, valueAt, type Fields } from '../../kube/json.js'
import type { Kind, KubeObject, Manifest } from '../../kube/kind.js'
import { withSecretData } from '../write/apply.js'
import type { ClientScope } from '../write/scope.js'
import { extract } from '../managed-fields/extract.js'
import { isOwnedAtOtherVersion, ownedFields } from '../managed-fields/trim.js'
import { withoutOwner } from './with-owner.js'

/** A field's name, or a position in a list. */
export type Step = string | number

/** What we have applied to a child so far, with the values that it has now. */
export function storedManifest(scope: ClientScope, kind: Kind, child: KubeObject): Manifest {
  const owned = ownedFields(child, scope.fieldManager)
  const fields = owned && Object.keys(owned).length > 0 ? clone(extract(child, owned)) : {}
  const { metadata, ...body } = isFields(fields) ? fields : {}
  // Our entry has the field names of another version, which say nothing about this one. So every value is kept.
  const content = isOwnedAtOtherVersion(kind, child, scope.fieldManager)
    ? clone({ ...child, status: undefined })
    : body
  const manifest = {
    ...content,
    metadata: { ...(isFields(metadata) && metadata), name: child.metadata.name },
  }
  return withoutOwner(scope.reconciled, manifest)
}

/** Finds each of the `initial` paths in a manifest. It throws for one that is not there. */
export function resolvePaths(kind: Kind, manifest: Manifest, paths: readonly string[]): Step[][] {
  return paths.map((path) => {
    const steps = typeof path === 'string' ? resolve(manifest, path.replace(/^\.?/, '.')) : undefined
    if (steps && typeof steps.at(-1) === 'string')
      return kind.kind === 'Secret' && steps[0] === 'stringData' ? steps.with(0, 'data') : steps
    throw new TerminalError(
      `initial names ${JSON.stringify(path)}, which is not a field that this ${kind.kind} sets. ` +
        'Give it a first value, or write the path like spec.replicas or spec.template.spec.containers[0].image.',
    )
  })
}

/** A key may have dots of its own, as in `data.app.yaml`, so the manifest's keys say where each step ends. */
function resolve(value: unknown, path: string): Step[] | undefined {
  if (path === '') return []
  for (const [key, inner] of isFields(value) || isList(value) ? Object.entries(value) : []) {
    const text = isList(value) ? `[${key}]` : `.${key}`
    const rest = path.startsWith(text) ? resolve(inner, path.slice(text.length)) : undefined
    if (rest) return [isList(value) ? Number(key) : key, ...rest]
  }
  return undefined
}

/** What `source` holds at these paths of `manifest`, by path. */
export function valuesAt(source: object, manifest: Manifest, paths: Step[][]): Fields {
  return Object.fromEntries(paths.map((path) => [path.join('.'), valueIn(source, manifest, path)]))
}

function valueIn(source: unknown, manifest: unknown, [step, ...rest]: Step[]): unknown {
  if (step === undefined) return source
  if (typeof step === 'string') return valueIn(valueAt(source, [step]), valueAt(manifest, [step]), rest)
  const item = isList(manifest) ? manifest[step] : undefined
  return valueIn(sameItem(source, item, step), item, rest)
}

/** The manifest with these values at its paths. A field that has no value is left out. */
export function withValues(values: Fields, kind: Kind, manifest: Manifest, paths: Step[][]): Manifest {
  const copy = withSecretData(kind, clone(manifest))
  for (const path of paths) setValue(copy, path, own(values, path.join('.')))
  return { ...copy, metadata: copy.metadata ?? {} }
}

function setValue(to: unknown, [step, ...rest]: Step[], value: unknown): void {
  if (typeof step === 'number' && isList(to)) return setValue(to[step], rest, value)
  if (typeof step !== 'string' || !isFields(to)) return
  if (rest.length === 0) return value === undefined ? void delete to[step] : put(to, step, clone(value))
  const inner = own(to, step)
  setValue(inner, rest, value)
  // We would otherwise own an empty map, which never compares equal to the stored one.
  if (isFields(inner) && Object.keys(inner).length === 0) delete to[step]
}

/** Others may have added items, such as a sidecar, so an item that has a name is found by that. */
function sameItem(list: unknown, item: unknown, position: number): unknown {
  if (!isList(list)) return undefined
  const nameOf = (each: unknown): Fields[string] => (isFields(each) ? each.name : undefined)
  return nameOf(item) === undefined ? list[position] : list.find((each) => nameOf(each) === nameOf(item))
}
