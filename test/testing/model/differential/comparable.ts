import { ApiError } from '../../../../src/failure/api-error.js'
import { classifyApiError } from '../../../../src/failure/classify-api-error.js'
import { isFields, isList } from '../../../../src/kube/json.js'

const managerOf = ({ manager, operation, apiVersion, subresource, time }): string =>
  [manager, operation, apiVersion?.replace(/.*\//, ''), subresource, time].filter(Boolean).join(' ')

/** Replaces what each server chooses freely with its order of appearance, so that it must still change alike. */
export class Comparable {
  readonly #numbers = new Map<string, number>()

  #numbered(sort: string, value: unknown): string {
    const key = `${sort} ${value}`
    if (!this.#numbers.has(key)) this.#numbers.set(key, this.#numbers.size)
    return `<${sort} ${this.#numbers.get(key)}>`
  }

  /** An answer. Of an error, the wording counts only as far as the runtime reads it, and for a conflict of fields. */
  answer(code: number, body, isDryRun: boolean): unknown {
    if (code < 400) return { code, body: this.object(body, isDryRun) }
    const error = new ApiError(body)
    const causes =
      error.details?.causes?.map(
        ({ reason, field, message }) => `${reason} ${field}${code === 409 ? ` ${message}` : ''}`,
      ) ?? []
    return { code, reason: error.reason, causes: [...new Set(causes)].sort(), class: classifyApiError(error) }
  }

  object(object, isDryRun = false): unknown {
    // The real server hides this field of an ExternalName in most answers, but not in all.
    if (object.spec?.type === 'ExternalName')
      object = { ...object, spec: { ...object.spec, internalTrafficPolicy: undefined } }
    if (object.items)
      return { ...object, metadata: {}, items: object.items.map((item: unknown) => this.object(item)) }
    const visit = (value: unknown, name: string): unknown => {
      if (name === 'managedFields' && isList(value))
        return { managers: value.map(managerOf).join('; '), entries: value }
      if (isList(value)) return value.map((item) => visit(item, name))
      if (isFields(value))
        return Object.fromEntries(
          Object.keys(value)
            .sort()
            .map((key) => [key, visit(value[key], key)]),
        )
      if (name === 'resourceVersion') return this.#numbered('version', value)
      if (/^(clusterIPs?|nodePort|healthCheckNodePort)$/.test(name) && value && value !== 'None')
        return isDryRun ? '<allocated>' : this.#numbered('allocated', `${object.metadata.uid} ${value}`)
      if (typeof value !== 'string') return value
      if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(value)) return this.#numbered('uid', value)
      // The samples' own times are all before 2022.
      return /^\d{4}-.*Z$/.test(value) && value > '2022' ? '<now>' : value
    }
    return visit(object, '')
  }
}

/** The first place in which two values differ. */
export function firstDifference(real: unknown, model: unknown, path = ''): string | undefined {
  const isAlike =
    (isFields(real) && isFields(model)) || (isList(real) && isList(model) && real.length === model.length)
  if (!isAlike)
    return real === model
      ? undefined
      : `${path}\n  real:  ${JSON.stringify(real)}\n  model: ${JSON.stringify(model)}`
  for (const key of new Set([...Object.keys(real), ...Object.keys(model)])) {
    const found = firstDifference(Reflect.get(real, key), Reflect.get(model, key), `${path}.${key}`)
    if (found) return found
  }
  return undefined
}
