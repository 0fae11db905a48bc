import { closeSync, existsSync, openSync, readSync } from 'node:fs'
import { StringDecoder } from 'node:string_decoder'
import { stripVTControlCharacters } from 'node:util'
import type { SecretValues } from '../run/secret-values.js'

const mostLines = 200
const longestLine = 400
const tailLines = 20
// A stack would crowd out all else. In Go's, this follows each function's name. In Python's, code follows this.
const placeOfGoFrame = /^\t\S+\.go:\d+$/
const placeOfPythonFrame = /^ {2}File ".*", line \d+/

/** What the processes of one run print, with the time at which each line came. */
export class ProgramLog {
  readonly #startedAt = performance.now()
  readonly #lines: { ms: number; text: string }[] = []
  #source: { file: string; descriptor?: number; decoder: StringDecoder } | undefined
  #unfinished = ''
  #isInPythonFrame = false
  #timer: NodeJS.Timeout | undefined

  constructor(private readonly secrets: SecretValues) {}

  /** Goes on with the output of the next process. */
  follow(file: string): void {
    this.stop()
    this.#source = { file, decoder: new StringDecoder() }
    this.#timer = setInterval(() => this.#read(), 50).unref()
  }

  stop(): void {
    clearInterval(this.#timer)
    this.#read()
    this.#add(this.#unfinished)
    if (this.#source?.descriptor !== undefined) closeSync(this.#source.descriptor)
    this.#source = undefined
    this.#unfinished = ''
  }

  /** With times, as in a timeline. */
  lines(): string[] {
    return this.#shown().map(
      ({ ms, text }) => `${(ms / 1000).toFixed(2).padStart(6)}s  ${text.replaceAll('\t', '  ')}`,
    )
  }

  tail(): string {
    return this.#shown()
      .slice(-tailLines)
      .map(({ text }) => text)
      .join('\n')
  }

  /** A value is hidden only now, since a program may print it before it stores it. */
  #shown(): { ms: number; text: string }[] {
    this.#read()
    const last = this.#unfinished ? [{ ms: performance.now() - this.#startedAt, text: this.#unfinished }] : []
    return [...this.#lines, ...last].map(({ ms, text }) => {
      const safe = this.secrets.hideIn(stripVTControlCharacters(text))
      return { ms, text: safe.length > longestLine ? `${safe.slice(0, longestLine)}…` : safe }
    })
  }

  #read(): void {
    const source = this.#source
    if (!source || (source.descriptor === undefined && !existsSync(source.file))) return
    source.descriptor ??= openSync(source.file, 'r')
    const buffer = Buffer.allocUnsafe(65_536)
    // A program that prints without end must not keep the check here.
    for (let reads = 0; reads < 64; reads++) {
      const length = readSync(source.descriptor, buffer)
      if (length === 0) return
      const lines = (this.#unfinished + source.decoder.write(buffer.subarray(0, length))).split(/\r?\n|\r/)
      this.#unfinished = lines.pop() ?? ''
      for (const line of lines) this.#add(line)
    }
  }

  #add(text: string): void {
    this.#isInPythonFrame =
      placeOfPythonFrame.test(text) || (this.#isInPythonFrame && text.startsWith('    '))
    if (this.#isInPythonFrame) return
    if (placeOfGoFrame.test(text)) this.#lines.pop()
    else if (text.trim() && text !== this.#lines.at(-1)?.text)
      this.#lines.push({ ms: performance.now() - this.#startedAt, text })
    if (this.#lines.length > mostLines) this.#lines.shift()
  }
}
