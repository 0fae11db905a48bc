import type { Dispatcher } from 'undici'
import { ApiError } from '../../failure/api-error.js'
import type { Clock } from '../../observe/clock.js'
import { formatDuration } from '../../base/duration.js'
import { messageOf } from '../../base/usage-error.js'
import { IdleTimeout, type Request, type Response } from '../send.js'
import { onAbort } from './abort-listeners.js'
import { redirectCodes } from './redirect.js'

export interface ExchangeOptions extends Pick<
  Request,
  'timeoutMs' | 'signal' | 'beforeSend' | 'onChunk' | 'onWarning'
> {
  clock: Clock
}

export interface HttpResponse extends Response {
  /** Set if the response is a redirect. */
  location?: string
}

/** Sends one request. If no response comes, it rejects with an `ApiError`. */
export function exchange(
  dispatcher: Dispatcher,
  request: Dispatcher.DispatchOptions,
  options: ExchangeOptions,
): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    dispatcher.dispatch(request, new Exchange(request, options, { resolve, reject }))
  })
}

interface Outcome {
  resolve(response: HttpResponse): void
  reject(error: Error): void
}

// These are undici's older callbacks. Its newer ones decode every header, which takes 3% of a controller's CPU.
// The older ones are deprecated, so package.json pins undici to an exact version.
class Exchange implements Dispatcher.DispatchHandler {
  readonly #request: Dispatcher.DispatchOptions
  readonly #options: ExchangeOptions
  readonly #outcome: Outcome
  readonly #chunks: Buffer[] = []
  readonly #stopListening: (() => void) | undefined
  #code = 0
  #retryAfter: string | undefined
  #location: string | undefined
  #lastDataAt: number
  #paused = false
  #ended = false
  #cancelTimer: () => void
  #abortConnection: ((error: Error) => void) | undefined
  #resumeConnection: (() => void) | undefined

  constructor(request: Dispatcher.DispatchOptions, options: ExchangeOptions, outcome: Outcome) {
    this.#request = request
    this.#options = options
    this.#outcome = outcome
    this.#lastDataAt = options.clock.monotonic()
    this.#cancelTimer = options.clock.after(options.timeoutMs, () => this.#checkTimeout())
    this.#stopListening = options.signal && onAbort(options.signal, this.#onAbort)
  }

  onConnect(abort: (error: Error) => void): void {
    this.#abortConnection = abort
    if (this.#ended) return abort(new Error('The request was aborted'))
    try {
      this.#options.beforeSend?.()
    } catch (error) {
      this.#fail(error)
    }
  }

  onHeaders(code: number, headers: Buffer[], resume: () => void): boolean {
    this.#code = code
    this.#resumeConnection = resume
    if (code >= 300) this.#retryAfter = headersIn(headers, 'retry-after')[0]
    for (const text of headersIn(headers, 'warning').flatMap(warningsIn)) this.#options.onWarning?.(text)
    if (redirectCodes.has(code)) this.#location = headersIn(headers, 'location')[0]
    return true
  }

  /** Returns whether to go on reading. */
  onData(chunk: Buffer): boolean {
    const { onChunk, clock } = this.#options
    if (!onChunk || this.#code >= 300) {
      this.#chunks.push(chunk)
      return true
    }
    this.#lastDataAt = clock.monotonic()
    const drained = onChunk(chunk)
    this.#paused = drained !== undefined
    void drained?.then(() => {
      this.#paused = false
      this.#resumeConnection?.()
    })
    return !this.#paused
  }

  onComplete(): void {
    this.#end()
    const chunks = this.#chunks
    const body = (chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)).toString()
    this.#outcome.resolve({ code: this.#code, body, retryAfter: this.#retryAfter, location: this.#location })
  }

  onError(cause: Error): void {
    const message = `No response from the API server at ${String(this.#request.origin)}: ${messageOf(cause)}`
    this.#fail(new ApiError({ reason: 'Unreachable', message }, { cause }))
  }

  readonly #onAbort = (): void => this.#fail(this.#options.signal?.reason)

  #checkTimeout(): void {
    const { clock, timeoutMs } = this.#options
    const left = this.#paused ? timeoutMs : this.#lastDataAt + timeoutMs - clock.monotonic()
    if (left >= 1) this.#cancelTimer = clock.after(left, () => this.#checkTimeout())
    else this.onError(new IdleTimeout(`nothing came for ${formatDuration(timeoutMs)}`))
  }

  #fail(error: unknown): void {
    if (this.#ended) return
    this.#end()
    this.#outcome.reject(error instanceof Error ? error : new Error(messageOf(error)))
    this.#abortConnection?.(new Error('The request was aborted'))
  }

  #end(): void {
    this.#ended = true
    this.#cancelTimer()
    this.#stopListening?.()
  }
}

/** Names and values alternate in `headers`. */
function headersIn(headers: Buffer[], name: string): string[] {
  const values: string[] = []
  for (let at = 0; at < headers.length; at += 2) {
    const found = headers[at]
    if (found?.length === name.length && found.toString().toLowerCase() === name)
      values.push(String(headers[at + 1]))
  }
  return values
}

/** A warning is written as `299 - "text"`, and a proxy may join several in one header. */
function warningsIn(header: string): string[] {
  const quoted = [...header.matchAll(/\d{3} \S+ "((?:[^"\\]|\\.)*)"/g)]
  return quoted.length > 0 ? quoted.map(([, text = '']) => text.replace(/\\(.)/g, '$1')) : [header]
}
