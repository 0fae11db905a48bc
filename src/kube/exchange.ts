import type { Dispatcher } from 'undici'
import { ApiError, type ApiStatus } from '../failure/api-error.js'
import { isStatus } from '../failure/foreign-errors.js'
import type { Clock } from '../observe/clock.js'
import { formatDuration } from '../observe/duration.js'
import { messageOf } from '../observe/usage-error.js'

export interface ExchangeOptions {
  clock: Clock
  /** For a stream, the longest silence. Otherwise, the time for the whole exchange. */
  timeoutMs: number
  signal?: AbortSignal
  /** Runs when a connection is ready, just before the first byte goes out. It throws to forbid the request. */
  beforeSend?: () => void
  /** Takes a successful body as it comes. When it returns a promise, reading waits for it. */
  onChunk?: (chunk: Buffer) => Promise<void> | undefined
}

export interface Answer {
  code: number
  body: string
}

/** The cause of an `Unreachable` error when the connection stayed open and said nothing. */
export class Silence extends Error {}

/** One request and its answer. A refusal, or the lack of an answer, is an `ApiError`. */
export function exchange(
  dispatcher: Dispatcher,
  request: Dispatcher.DispatchOptions,
  { clock, timeoutMs, signal, beforeSend, onChunk }: ExchangeOptions,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let connection: Dispatcher.DispatchController | undefined
    let code = 0
    let retryAfter: unknown
    let heardAt = clock.monotonic()
    let ended = false

    const end = (): void => {
      ended = true
      cancelTimer()
      signal?.removeEventListener('abort', onAbort)
    }
    const fail = (error: unknown): void => {
      if (ended) return
      end()
      reject(error instanceof Error ? error : new Error(messageOf(error)))
      connection?.abort(new Error('The request was given up'))
    }
    const unreachable = (cause: Error): void => {
      const message = `No answer from the API server at ${String(request.origin)}: ${messageOf(cause)}`
      fail(new ApiError({ reason: 'Unreachable', message }, { cause }))
    }
    const onAbort = (): void => fail(signal?.reason)
    const checkSilence = (): void => {
      const left = connection?.paused ? timeoutMs : heardAt + timeoutMs - clock.monotonic()
      if (left >= 1) cancelTimer = clock.after(left, checkSilence)
      else unreachable(new Silence(`nothing came for ${formatDuration(timeoutMs)}`))
    }
    let cancelTimer = clock.after(timeoutMs, checkSilence)
    signal?.addEventListener('abort', onAbort)

    dispatcher.dispatch(request, {
      onRequestStart(controller) {
        connection = controller
        if (ended) return controller.abort(new Error('The request was given up'))
        try {
          beforeSend?.()
        } catch (error) {
          fail(error)
        }
      },
      onResponseStart(_, statusCode, headers) {
        code = statusCode
        retryAfter = headers['retry-after']
      },
      onResponseData(controller, chunk) {
        if (!onChunk || code >= 300) return void chunks.push(chunk)
        heardAt = clock.monotonic()
        const drained = onChunk(chunk)
        if (!drained) return
        controller.pause()
        void drained.then(() => controller.resume())
      },
      onResponseEnd() {
        end()
        const body = (chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)).toString()
        if (code < 300) return resolve({ code, body })
        const namespace = /\/namespaces\/([^/?]+)\//.exec(request.path)?.[1]
        reject(
          new ApiError(statusIn(body, code), { namespace, retryAfterMs: retryAfterMs(retryAfter, clock) }),
        )
      },
      onResponseError: (_, error) => unreachable(error),
    })
  })
}

function retryAfterMs(header: unknown, clock: Clock): number | undefined {
  if (typeof header !== 'string') return undefined
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - clock.now()
  return Number.isNaN(ms) ? undefined : Math.max(0, ms)
}

function statusIn(body: string, code: number): ApiStatus {
  try {
    const status: unknown = JSON.parse(body)
    if (isStatus(status)) return { ...status, code }
  } catch {
    // Priority and fairness, and proxies, answer in plain text.
  }
  return { code, message: body.trim().slice(0, 500) }
}
