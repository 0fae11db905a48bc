import { messageOf } from '../../../base/usage-error.js'
import { isFields, isList } from '../../../kube/json.js'
import { groupOf, keyOf } from '../../../kube/kind.js'
import type { Logger } from '../../../observe/logger.js'
import { traceFields } from '../../../observe/tracing.js'
import type { Resource } from '../../../resource/resource-types.js'
import type { Route } from '../server.js'
import { converterFor, type Convertible } from './convert.js'

const isConvertible = (value: unknown): value is Convertible =>
  isFields(value) &&
  typeof value.apiVersion === 'string' &&
  typeof value.kind === 'string' &&
  [value.metadata, value.spec, value.status].every((part) => isFields(part ?? {}))

/** Answers the ConversionReviews of these resources. */
export function conversionRoute(resources: readonly Resource[], log: Logger): Route {
  const converters = new Map(resources.map((each) => [`${each.kind}.${each.group}`, converterFor(each)]))

  function convert(object: Convertible, apiVersion: string): Convertible {
    try {
      const converter = converters.get(`${object.kind}.${groupOf(object.apiVersion)}`)
      if (!converter) throw new Error('this controller does not define that kind')
      return converter(object, apiVersion)
    } catch (cause) {
      const { namespace, name = 'with no name' } = object.metadata ?? {}
      const what = `${object.kind} ${keyOf({ namespace, name })} from ${object.apiVersion} to ${apiVersion}`
      throw new Error(`Cannot convert ${what}: ${messageOf(cause)}`, { cause })
    }
  }

  return {
    kind: 'ConversionReview',
    name: 'convert',
    respond({ objects, desiredAPIVersion }) {
      if (!isList(objects) || !objects.every(isConvertible) || typeof desiredAPIVersion !== 'string')
        return undefined
      try {
        const convertedObjects = objects.map((object) => convert(object, desiredAPIVersion))
        return { convertedObjects, result: { status: 'Success' } }
      } catch (error) {
        log.error({ error: messageOf(error), ...traceFields() }, 'A conversion failed')
        return { result: { status: 'Failure', message: messageOf(error) } }
      }
    },
  }
}
