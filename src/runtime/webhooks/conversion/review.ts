import { messageOf } from '../../../base/usage-error.js'
import { isFields } from '../../../kube/json.js'
import { groupOf, keyOf } from '../../../kube/kind.js'
import { sleep, type Clock } from '../../../observe/clock.js'
import type { Logger } from '../../../observe/logger.js'
import { traceFields } from '../../../observe/tracing.js'
import type { Resource } from '../../../resource/resource-types.js'
import { parseFolding, stringifyUnfolding } from '../deep-parts.js'
import { isJsonList } from '../review-body.js'
import type { Route } from '../server.js'
import { converterFor, type Convertible } from './convert.js'

const isConvertible = (value: unknown): value is Convertible =>
  isFields(value) &&
  typeof value.apiVersion === 'string' &&
  typeof value.kind === 'string' &&
  [value.metadata, value.spec, value.status].every((part) => isFields(part ?? {}))

function parse(json: Buffer): unknown {
  try {
    return parseFolding(json)
  } catch (error) {
    if (error instanceof SyntaxError) return undefined
    throw new Error(`Cannot convert an object that ${messageOf(error)}`, { cause: error })
  }
}

// After this much of a list, other work gets a turn.
const bytesPerTurn = 128 * 1024

/** Answers the ConversionReviews of these resources. */
export function conversionRoute(resources: readonly Resource[], clock: Clock, log: Logger): Route {
  const converters = new Map(resources.map((each) => [`${each.kind}.${each.group}`, converterFor(each)]))

  function convert(object: Convertible, apiVersion: string): Buffer {
    try {
      const converter = converters.get(`${object.kind}.${groupOf(object.apiVersion)}`)
      if (!converter) throw new Error('this controller does not define that kind')
      return stringifyUnfolding(converter(object, apiVersion))
    } catch (cause) {
      const { namespace, name = 'with no name' } = object.metadata ?? {}
      const what = `${object.kind} ${keyOf({ namespace, name })} from ${object.apiVersion} to ${apiVersion}`
      throw new Error(`Cannot convert ${what}: ${messageOf(cause)}`, { cause })
    }
  }

  return {
    kind: 'ConversionReview',
    name: 'convert',
    async respond({ objects, desiredAPIVersion }) {
      if (!isJsonList(objects) || typeof desiredAPIVersion !== 'string') return undefined
      try {
        let bytes = 0
        // Each result takes its source's place, so a list is in memory only once.
        for (const [index, json] of objects.entries()) {
          const object = parse(json)
          if (!isConvertible(object)) return undefined
          objects[index] = convert(object, desiredAPIVersion)
          if ((bytes += json.length) < bytesPerTurn) continue
          bytes = 0
          await sleep(clock, 1)
        }
        return { convertedObjects: objects, result: { status: 'Success' } }
      } catch (error) {
        log.error({ error: messageOf(error), ...traceFields() }, 'A conversion failed')
        return { result: { status: 'Failure', message: messageOf(error) } }
      }
    },
  }
}
