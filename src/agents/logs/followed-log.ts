// A log that is read while it grows, perhaps over several connections.
import { systemClock } from '../../observe/index.js'
import { reportPrefix } from '../decide/supervisor.js'
import { chunkLength, type Masker } from './masking.js'
import { isRemoved } from './pod-log.js'
import { contextLength, maskAfter } from './tail.js'

/** Lines that came together. More follow at once unless there was a pause. */
export interface Burst {
  lines: string[]
  endsInPause: boolean
}

const pauseMs = 100
const longestBurst = 200
/** This many equal lines show where a kept log continues one that was followed. */
const overlap = 3

/** Groups lines, so that a value which is wrapped over several is masked as one. */
export async function* inBursts(source: AsyncIterator<string>): AsyncGenerator<Burst> {
  let lines: string[] = []
  for (let next = source.next(); ;) {
    const result = await (lines.length > 0 ? beforePause(next) : next)
    const isLine = result !== undefined && !result.done
    if (isLine) lines.push(result.value)
    if (lines.length >= (isLine ? longestBurst : 1)) {
      yield { lines, endsInPause: !isLine }
      lines = []
    }
    if (result?.done) return
    if (isLine) next = source.next()
  }
}

const beforePause = <T>(next: Promise<T>): Promise<T | undefined> =>
  new Promise((resolve, reject) => {
    const cancel = systemClock.after(pauseMs, () => resolve(undefined))
    next.finally(cancel).then(resolve, reject)
  })

export class FollowedLog {
  /** Whether the latest connection has given all that the kubelet has. */
  isWhole = false
  /** Whether the report has come, which is the last line. */
  hasEnded = false
  /** How many lines have been added, and the latest position of each. */
  #count = 0
  readonly #positions = new Map<string, number>()
  #fileStart: { line: string; position: number } | undefined
  /** Lines that may end in the start of a value. */
  #held: string[] = []
  #context = ''
  #lastGiven: string[] = []

  get hasLines(): boolean {
    return this.#lastGiven.length > 0
  }

  /** Each connection starts at the top of the kubelet's current file, which after a rotation is another one. */
  async *newOf(stream: AsyncIterable<string>): AsyncGenerator<string> {
    let position: number | undefined
    this.isWhole = false
    for await (const line of stream) {
      if (position === undefined) {
        if (isRemoved(line)) return
        if (line !== this.#fileStart?.line)
          this.#fileStart = { line, position: this.#positions.get(line) ?? this.#count }
        position = this.#fileStart.position
      }
      if (position++ >= this.#count) yield line
    }
    this.isWhole = position !== undefined
  }

  /** Returns the lines that can be shown by now, masked. */
  add({ lines, endsInPause }: Burst, masker: Masker): string[] {
    for (const line of lines) {
      this.#positions.set(line, this.#count++)
      if (!line.startsWith(reportPrefix)) this.#held.push(line)
      else {
        this.hasEnded = true
        // The supervisor starts a new line for the report.
        if (this.#held.at(-1) === '') this.#held.pop()
      }
    }
    if (endsInPause && !masker.endsInPart([this.#context, ...this.#held].join('\n')))
      return this.flush(masker)
    let room = 2 * chunkLength
    const firstToHold = this.#held.findLastIndex((line) => (room -= line.trim().length || 1) <= 0)
    return this.flush(masker, Math.max(0, firstToHold))
  }

  flush(masker: Masker, count = this.#held.length): string[] {
    const given = maskAfter(this.#context, this.#held, masker).slice(0, count)
    this.#context = [this.#context, ...this.#held.splice(0, count)].join('\n').slice(-contextLength)
    this.#lastGiven = [...this.#lastGiven, ...given].slice(-overlap)
    return given
  }

  /** The lines of a kept log that come after those given. `undefined` if it has none of those. */
  restOf(kept: string[]): string[] | undefined {
    const last = this.#lastGiven
    const at = kept.findLastIndex((_, start) => last.every((line, index) => kept[start + index] === line))
    return this.hasLines && at >= 0 ? kept.slice(at + last.length) : undefined
  }
}
