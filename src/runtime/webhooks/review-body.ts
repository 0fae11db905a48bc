// Anyone who can reach the port can send a body, so nothing is parsed before its cost is known.
import type { IncomingMessage } from 'node:http'
import { messageOf } from '../../base/usage-error.js'
import { parseJson, stringifyJson } from '../../kube/json-text.js'
import { isFields, isList, type Fields } from '../../kube/json.js'
import { foldingCutter } from './deep-parts.js'
import { JsonCutter, mostMebibytesAtOnce } from './json-cutter.js'

export type ReviewKind = 'AdmissionReview' | 'ConversionReview'

/** For one review, and for all that are under way. The API server converts whole lists at once. */
const mostMebibytes = {
  AdmissionReview: { each: mostMebibytesAtOnce, together: 64 },
  ConversionReview: { each: 256, together: 256 },
}

// Each object counts twice: as a part, and as an item of the list.
const mostValuesOfList = 1_000_000

// Two objects of the 1.5 MiB that etcd stores, if each is one map with the shortest keys.
const mostKeysOfAdmission = 400_000

interface Refusal {
  code: 413 | 429
  message: string
}

/** The body of one review, from its first byte until it has been answered. */
export class ReviewBody {
  readonly #parts: Buffer[] = []
  readonly #cutter: JsonCutter
  #bytes = 0

  /** `held` counts the bytes of all the bodies of one server. */
  constructor(
    private readonly kind: ReviewKind,
    private readonly held: Record<ReviewKind, number>,
  ) {
    const standIn = (part: Buffer): string => String(this.#parts.push(part) - 1)
    this.#cutter =
      kind === 'AdmissionReview'
        ? foldingCutter({ levels: 2, objects: 2, mostKeys: mostKeysOfAdmission })
        : new JsonCutter({ depth: 4, standIn, mostValues: mostValuesOfList })
  }

  /** Resolves to a refusal as soon as the body passes a limit. The rest is discarded. */
  read(incoming: IncomingMessage): Promise<Refusal | undefined> {
    return new Promise((resolve, reject) => {
      const tooLong = this.#refuseLength(Number(incoming.headers['content-length']))
      if (tooLong) return resolve(tooLong)
      const onData = (chunk: Buffer): void => {
        const refusal = this.#refuseLength(this.#bytes + chunk.length) ?? this.#take(chunk)
        if (!refusal) return
        incoming.off('data', onData).resume()
        resolve(refusal)
      }
      incoming.on('data', onData).on('end', resolve).on('error', reject)
    })
  }

  /** The review, or an empty object if it is malformed. The `objects` of a conversion are left as JSON, in Buffers. */
  parse(): Fields {
    const review = parse(this.#cutter)
    const { request } = review
    if (this.kind === 'AdmissionReview' || !isFields(request)) return review
    const { objects } = request
    // The review has other parts at that depth, such as in its empty response.
    const first = isList(objects) && typeof objects[0] === 'number' ? objects[0] : 0
    if (!isList(objects) || !objects.every((index, at) => index === first + at)) return {}
    const parts = this.#parts.splice(first, objects.length)
    return parts.length === objects.length ? { ...review, request: { ...request, objects: parts } } : {}
  }

  release(): void {
    this.held[this.kind] -= this.#bytes
  }

  #refuseLength(bytes: number): Refusal | undefined {
    const { each } = mostMebibytes[this.kind]
    return bytes > each * 2 ** 20
      ? { code: 413, message: `The ${this.kind} is over the limit of ${each} MiB.` }
      : undefined
  }

  #take(chunk: Buffer): Refusal | undefined {
    const { together } = mostMebibytes[this.kind]
    if (this.held[this.kind] + chunk.length > together * 2 ** 20)
      return { code: 429, message: `The reviews under way are over the limit of ${together} MiB. Try again.` }
    this.held[this.kind] += chunk.length
    this.#bytes += chunk.length
    try {
      this.#cutter.push(chunk)
      return undefined
    } catch (error) {
      return { code: 413, message: `The ${this.kind} ${messageOf(error)}.` }
    }
  }
}

function parse(cutter: JsonCutter): Fields {
  try {
    const review = parseJson(cutter.end())
    return isFields(review) ? review : {}
  } catch {
    return {}
  }
}

export const isJsonList = (value: unknown): value is Buffer[] =>
  isList(value) && value.every((item) => Buffer.isBuffer(item))

/** In pieces, so that a long list is never copied whole. `convertedObjects` are JSON already. */
export function* writeReview(
  review: Fields,
  { convertedObjects, ...response }: Fields,
): Generator<string | Buffer, void, void> {
  const json = stringifyJson({ ...review, response })
  if (!isJsonList(convertedObjects)) return yield json
  yield `${json.slice(0, -'}}'.length)},"convertedObjects":[`
  for (const [index, object] of convertedObjects.entries()) yield* index > 0 ? [',', object] : [object]
  yield ']}}'
}
