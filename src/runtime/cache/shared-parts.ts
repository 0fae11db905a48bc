import { isFields, isList, put } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'

// Starting afresh lets go of fields that only deleted objects had.
const objectsBeforeReset = 200

/**
 * Makes an informer's objects share the parts that they have in common, such as labels, finalizers, conditions and
 * whole pod specs. That is safe because nothing changes a cached object, and user code gets copies.
 */
export class SharedParts {
  #root = new Field()
  #objects = 0

  /** Replaces parts of the object with equal ones from earlier objects. */
  share<T extends KubeObject>(object: T): T {
    if (++this.#objects % objectsBeforeReset === 0) this.#root = new Field()
    this.#root.share(object)
    return object
  }
}

/** One path into the objects, with the last value that was there. */
class Field {
  #last: unknown
  #inner: Map<string | number, Field> | undefined

  /** Returns the last value if this one is equal to it. Its parts are shared first, so `===` can compare them. */
  share(value: unknown): unknown {
    const last = this.#last
    if (value === last) return last
    let isSame = false
    if (isList(value)) {
      for (let index = 0; index < value.length; index++) value[index] = this.#at(index).share(value[index])
      isSame =
        isList(last) && last.length === value.length && value.every((item, index) => item === last[index])
    } else if (isFields(value)) {
      const names = Object.keys(value)
      // `trim` has shared the managed fields already.
      for (const name of names)
        if (name !== 'managedFields') put(value, name, this.#at(name).share(value[name]))
      isSame =
        isFields(last) &&
        names.every((name) => value[name] === last[name]) &&
        Object.keys(last).length === names.length
    }
    return isSame ? last : (this.#last = value)
  }

  #at(step: string | number): Field {
    const inner = (this.#inner ??= new Map<string | number, Field>())
    let field = inner.get(step)
    if (!field) inner.set(step, (field = new Field()))
    return field
  }
}
