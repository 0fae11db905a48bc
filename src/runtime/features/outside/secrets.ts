import { stringifyJson } from '../../../kube/json-text.js'
import { isOfKind, sameKind, type KubeObject } from '../../../kube/kind.js'
import { Secret } from '../../../kube/kinds.js'
import type { Asked } from '../../children/scope.js'
import type { Context } from '../../define/context-types.js'

// A shorter value, such as a port, would hide innocent parts of a message.
const shortestSecret = 6

/** Follows what a reconcile reads, to keep Secrets out of a service's errors and to name what `connect` has missed. */
export class Secrets {
  /** What was not found since `connect` began, such as `Secret cloud`. */
  readonly missing: string[] = []
  readonly #read: KubeObject[] = []
  readonly #texts: string[] = []
  readonly #asked: Asked

  constructor(asked: Asked) {
    this.#asked = asked
  }

  following(get: Context['get']): Context['get'] {
    return async (kind, ref, options) => {
      const object = await get(kind, ref, options)
      const name = typeof ref === 'string' ? ref : 'metadata' in ref ? ref.metadata.name : ref.name
      if (!object) this.missing.push(`${kind.kind} ${name}`)
      else if (sameKind(kind, Secret)) this.#read.push(object)
      return object
    }
  }

  /** For a value whose source is not known. Text that the owner itself does not show may have come from a Secret. */
  suspect(value: unknown, owner: KubeObject): void {
    if (typeof value === 'object' && value !== null)
      for (const each of Object.values(value)) this.suspect(each, owner)
    else if (typeof value === 'string' && !stringifyJson(owner).includes(JSON.stringify(value)))
      this.#texts.push(Buffer.from(value).toString('base64'))
  }

  hideIn(text: string): string {
    return [...this.#read, ...[...this.#asked.made.values()].map(({ object }) => object)]
      .flatMap((object) => (isOfKind(Secret, object) ? Object.values(object.data ?? {}) : []))
      .concat(this.#texts)
      .flatMap(formsOf)
      .filter(({ length }) => length >= shortestSecret)
      .sort((a, b) => b.length - a.length)
      .reduce((rest, secret) => rest.replaceAll(secret, '(hidden)'), text)
  }
}

function formsOf(base64: string): string[] {
  const plain = Buffer.from(base64, 'base64').toString().trim()
  // A file of credentials, such as JSON, is quoted one value at a time.
  const parts = plain.match(/[\w+/=.~-]{16,}/g) ?? []
  return [base64, plain, encodeURIComponent(plain), JSON.stringify(plain).slice(1, -1), ...parts]
}
