import { StringDecoder } from 'node:string_decoder'
import type { Batcher } from './batcher.js'

// Past this many unread bytes, the connection waits for the reader.
const maxUnreadBytes = 2 ** 16

/**
 * Turns chunks into whole lines for one reader. Every watch event passes through here, so it avoids
 * the cost of a Node.js stream and its generators.
 */
export class Lines implements AsyncIterableIterator<string> {
  readonly #decoder = new StringDecoder()
  readonly #unread: string[] = []
  readonly #onLeave: () => void
  readonly #isText: boolean
  readonly #batcher: Batcher | undefined
  #unreadBytes = 0
  #unfinished = ''
  #ending: { failure?: { error: unknown } } | undefined
  #wakeReader: (() => void) | undefined
  #wakeWriter: (() => void) | undefined

  /** `onLeave` is called if the reader leaves its loop. Text keeps its blank lines, and a last one that has no end. */
  constructor(onLeave: () => void, isText = false, batcher?: Batcher) {
    this.#batcher = batcher
    this.#isText = isText
    this.#onLeave = onLeave
  }

  /** Returns a promise if the writer should wait. */
  write(chunk: Buffer): Promise<void> | undefined {
    const lines = this.#decoder.write(chunk).split('\n')
    lines[0] = this.#unfinished + lines[0]
    this.#unfinished = lines.pop() ?? ''
    for (const line of lines) if (this.#isText || line.trim()) this.#unread.push(line)
    if (this.#unread.length === 0) return undefined
    this.#unreadBytes += chunk.length
    const isFull = this.#unreadBytes > maxUnreadBytes
    if (isFull || !this.#batcher) this.#wakeReader?.()
    else if (this.#wakeReader) this.#batcher.wake(this.#wakeReader)
    return isFull ? new Promise((resolve) => (this.#wakeWriter = resolve)) : undefined
  }

  /** The reader gets the lines that came before a failure, and then its error. */
  end(failure?: { error: unknown }): void {
    if (this.#isText && this.#unfinished && !failure) this.#unread.push(this.#unfinished)
    this.#ending = { failure }
    this.#wakeReader?.()
  }

  async next(): Promise<IteratorResult<string, undefined>> {
    if (this.#unread.length === 0 && !this.#ending) {
      this.#wakeWriter?.()
      this.#wakeWriter = undefined
      this.#unreadBytes = 0
      await new Promise<void>((resolve) => (this.#wakeReader = resolve))
    }
    const value = this.#unread.shift()
    if (value !== undefined) return { value }
    if (this.#ending?.failure) throw this.#ending.failure.error
    return { done: true, value }
  }

  return(): Promise<IteratorResult<string, undefined>> {
    this.#onLeave()
    return Promise.resolve({ done: true, value: undefined })
  }

  [Symbol.asyncIterator](): this {
    return this
  }
}
