import { ApiError } from '../../../../failure/api-error.js'
import { equal, isFields, type Fields } from '../../../../kube/json.js'
import { timestamp } from '../built-in/decode.js'
import { DecodingError, quoted, serverError } from '../errors.js'
import { shapeOf } from '../resource-types.js'
import type { Shape } from '../shapes.js'
import { NotModelled, type ResourceType, type Stored, type WriteContext } from '../types.js'
import { compare, pathsIn, type Comparison } from './compare.js'
import { capped, distinct, isSameManager, sorted, type Entry } from './entries.js'
import { intersection, minus, outside, pathsOf, pathTexts, union, type Paths } from './field-set.js'
import { merged, misfit, withOwned, withoutApplied, withUnowned } from './merge.js'

const systemFields = [
  'name',
  'namespace',
  'creationTimestamp',
  'selfLink',
  'uid',
  'generation',
  'managedFields',
  'resourceVersion',
]
const neverOwned = pathsOf(
  'apiVersion',
  'kind',
  'metadata',
  ...systemFields.map((name) => `metadata.${name}`),
)

/** An entry names a version that its CRD no longer has. */
export class RemovedVersionError extends Error {}

/** A built-in object fits its shape once it is decoded, but for a ServiceAccount's Secret that has no name. */
const mayMisfit = ({ custom, kind }: ResourceType): boolean =>
  custom !== undefined || kind === 'ServiceAccount'

/** Keeps track of who owns which fields, through one write. */
export class FieldManager {
  readonly #shape: Shape

  /** `ignored` are the fields that this write cannot change, such as `status` in a write to the object itself. */
  constructor(
    private readonly type: ResourceType,
    private readonly subresource: string | undefined,
    private readonly ignored: Paths,
    private readonly context: WriteContext,
  ) {
    this.#shape = shapeOf(type)
  }

  /** The entries after a write that is no apply. It takes each field that it changes from its owners. */
  update(live: Stored, next: Stored, entries: readonly Entry[], manager: string): Entry[] {
    if (mayMisfit(this.type)) for (const object of [next, live]) this.#check(object, this.#shape, true)
    const comparison = this.#compare(live, next)
    const result = this.#afterChange(distinct(entries), live, next, comparison, true)
    const changed = minus(comparison.changed, neverOwned)
    if (!changed) return sorted(capped(result))
    const self = this.#entry(manager, 'Update', timestamp(this.context.now()), changed)
    const previous = result.find((entry) => isSameManager(entry, self))
    self.fieldsV1 = union(previous?.fieldsV1, changed)
    return sorted(capped([...result.filter((entry) => entry !== previous), self]))
  }

  /** The object and the entries after an apply. The object has not been decoded yet. */
  apply(
    live: Stored,
    applied: Fields,
    entries: readonly Entry[],
    manager: string,
    force: boolean,
  ): { object: Stored; entries: Entry[] } {
    const { metadata } = applied
    const { namespace = '', name = '' } = isFields(metadata) ? metadata : {}
    const { group, version, kind } = this.type
    const subject = () => `(${String(namespace)}/${String(name)}; ${group}/${version}, Kind=${kind})`
    const problem = misfit(applied, this.#shape, false)
    if (problem) throw serverError(`failed to create typed patch object ${subject()}: ${problem}`)
    const liveProblem = mayMisfit(this.type) && misfit(live, this.#shape, true)
    if (liveProblem) throw serverError(`failed to create typed live object ${subject()}: ${liveProblem}`)

    const paths = outside(pathsIn(applied, this.#shape), this.ignored)
    const self = this.#entry(manager, 'Apply', undefined, minus(paths, neverOwned))
    const previous = entries.findLast((entry) => isSameManager(entry, self))
    const others = distinct(entries).filter((entry) => entry !== previous)
    let object = merged(live, applied, this.#shape) as Stored
    if (previous && (previous.apiVersion !== self.apiVersion || minus(previous.fieldsV1, paths)))
      object = this.#pruned(object, previous, [...others, { ...self, fieldsV1: paths }])
    const result = this.#afterChange(others, live, object, this.#compare(live, object), force)
    const time = equal(live, object) ? previous?.time : timestamp(this.context.now())
    if (self.fieldsV1) result.push(this.#entry(manager, 'Apply', time, self.fieldsV1))
    return { object, entries: sorted(result) }
  }

  #entry(manager: string, operation: string, time: string | undefined, fieldsV1: Paths): Entry {
    const entry: Entry = {
      manager,
      operation,
      apiVersion: this.type.apiVersion,
      fieldsType: 'FieldsV1',
      fieldsV1,
    }
    if (time) entry.time = time
    if (this.subresource) entry.subresource = this.subresource
    return entry
  }

  #check(object: Stored, shape: Shape, allowsRepeats: boolean): void {
    const problem = misfit(object, shape, allowsRepeats)
    if (problem) throw new DecodingError(problem)
  }

  /** The server ignores no field when it compares in another version. */
  #compare(before: Stored, after: Stored): Comparison {
    const { changed, removed } = compare(before, after, this.#shape)
    return { changed: outside(changed, this.ignored), removed: outside(removed, this.ignored) }
  }

  /** The entries without the fields that were changed or removed. Without `force`, a changed one is a conflict. */
  #afterChange(
    entries: readonly Entry[],
    before: Stored,
    after: Stored,
    comparison: Comparison,
    force: boolean,
  ): Entry[] {
    const result: Entry[] = []
    const conflicts: Entry[] = []
    for (const entry of entries) {
      const type = this.#typeOf(entry)
      const { changed, removed } =
        type === this.type
          ? comparison
          : compare(this.#inVersion(before, type), this.#inVersion(after, type), shapeOf(type))
      const taken = intersection(entry.fieldsV1, changed)
      if (taken && !force) conflicts.push({ ...entry, fieldsV1: taken })
      const fieldsV1 = minus(minus(entry.fieldsV1, taken), removed)
      if (fieldsV1) result.push(fieldsV1 === entry.fieldsV1 ? entry : { ...entry, fieldsV1 })
    }
    if (conflicts.length > 0) throw conflictError(conflicts)
    return result
  }

  /** An object without what `previous` applied, unless someone owns that now. */
  #pruned(object: Stored, previous: Entry, owners: Entry[]): Stored {
    const last = this.#typeOf(previous)
    let pruned = withoutApplied(this.#inVersion(object, last), shapeOf(last), previous.fieldsV1) as Stored
    for (const type of new Set([last, ...owners.map((entry) => this.#typeOf(entry))])) {
      const owned = owners.filter((entry) => this.#typeOf(entry) === type).map((entry) => entry.fieldsV1)
      if (owned.length === 0) continue
      const [part, whole] = [this.#inVersion(pruned, type), this.#inVersion(object, type)]
      pruned = withOwned(part, whole, shapeOf(type), owned.reduce(union)) as Stored
    }
    const [part, whole] = [this.#inVersion(pruned, last), this.#inVersion(object, last)]
    return this.#inVersion(withUnowned(part, whole, shapeOf(last), previous.fieldsV1) as Stored, this.type)
  }

  /** The version in which an entry names its fields. */
  #typeOf({ apiVersion }: Entry): ResourceType {
    if (apiVersion === this.type.apiVersion) return this.type
    if (!this.type.custom)
      throw new NotModelled(
        `a ${this.type.kind} with managed fields of both ${apiVersion} and ${this.type.apiVersion}`,
      )
    const type = this.type.custom.versions.find((each) => each.apiVersion === apiVersion)
    if (!type)
      throw new RemovedVersionError(`request to convert CR to an invalid group/version: ${apiVersion}`)
    return type
  }

  #inVersion(object: Stored, type: ResourceType): Stored {
    const { apiVersion, custom } = type
    if (object.apiVersion === apiVersion) return object
    const converted = custom?.convertsByWebhook
      ? this.context.convert?.(object, apiVersion)
      : { ...object, apiVersion }
    if (!converted)
      throw new NotModelled(`managed fields of a ${type.kind} in two versions that a webhook converts`)
    this.#check(converted, shapeOf(type), false)
    return converted
  }
}

function conflictError(conflicts: Entry[]): ApiError {
  const groups = conflicts
    .map(({ manager, operation, apiVersion, subresource, fieldsV1 = {} }) => ({
      owner:
        quoted(manager ?? '') +
        (subresource ? ` with subresource ${quoted(subresource)}` : '') +
        (operation === 'Update' ? ` using ${apiVersion}` : ''),
      fields: pathTexts(fieldsV1),
    }))
    .sort((a, b) => (a.owner < b.owner ? -1 : 1))
  const causes = groups.flatMap(({ owner, fields }) =>
    fields.map((field) => ({ reason: 'FieldManagerConflict', message: `conflict with ${owner}`, field })),
  )
  const lines = groups.map(({ owner, fields }) => [`conflicts with ${owner}:`, ...fields].join('\n- '))
  const message =
    causes.length === 1
      ? `Apply failed with 1 conflict: ${causes[0]?.message}: ${causes[0]?.field}`
      : `Apply failed with ${causes.length} conflicts: ${lines.join('\n')}`
  return new ApiError({ code: 409, message, details: { causes } })
}
