import { isFields, isList, put, type Fields } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'

// Starting afresh lets go of fields that only deleted objects had.
const objectsBeforeReset = 200
// A path costs more memory than the value that it stands for, and one object can have half a million.
const mostPaths = 20_000

/**
 * Makes an informer's objects share the parts that they have in common, such as labels, finalizers, conditions and
 * whole pod specs. That is safe because nothing changes a cached object, and user code gets copies.
 */
export class SharedParts {
  #root = new Field({ paths: mostPaths })
  #objects = 0

  /** Replaces parts of the object with equal ones from earlier objects. */
  share<T extends KubeObject>(object: T): T {
    if (++this.#objects % objectsBeforeReset === 0) this.#root = new Field({ paths: mostPaths })
    this.#root.share(object)
    return object
  }
}

/** One path into the objects, with the last value that was there. */
class Field {
  /** How many more paths the whole tree may have. */
  readonly #left: { paths: number }
  #last: unknown
  #inner: Map<string | number, Field> | undefined

  constructor(left: { paths: number }) {
    this.#left = left
  }

  /** Returns the last value if this one is equal to it. Its parts are shared first, so `===` can compare them. */
  share(value: unknown): unknown {
    const last = this.#last
    if (value === last) return last
    const isSame = isList(value)
      ? this.#shareItems(value, last)
      : isFields(value) && this.#shareFields(value, last)
    return isSame ? last : (this.#last = value)
  }

  #shareItems(list: unknown[], last: unknown): boolean {
    let same = isList(last) && last.length === list.length ? last : undefined
    for (let index = 0; index < list.length; index++) {
      list[index] = this.#shareAt(index, list[index])
      if (list[index] !== same?.[index]) same = undefined
    }
    return same !== undefined
  }

  #shareFields(fields: Fields, last: unknown): boolean {
    const names = Object.keys(fields)
    let same = isFields(last) ? last : undefined
    for (const name of names) {
      // `trim` has shared the managed fields already.
      const value = name === 'managedFields' ? fields[name] : this.#shareAt(name, fields[name])
      put(fields, name, value)
      if (value !== same?.[name]) same = undefined
    }
    return same !== undefined && Object.keys(same).length === names.length
  }

  #shareAt(step: string | number, value: unknown): unknown {
    const inner = (this.#inner ??= new Map<string | number, Field>())
    let field = inner.get(step)
    if (!field && this.#left.paths-- > 0) inner.set(step, (field = new Field(this.#left)))
    return field ? field.share(value) : value
  }
}
