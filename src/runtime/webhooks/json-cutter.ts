import { StringDecoder } from 'node:string_decoder'

export interface CutterOptions {
  /** The maps and lists at this depth are cut out. The outermost is at 1. */
  depth: number
  /** The JSON that takes a part's place. */
  standIn: (part: Buffer) => string
  /** In what remains, with keys counted too. They bound the time and the memory that parsing it takes. */
  mostValues: number
  /** A key costs about ten times as much as an item of a list. */
  mostKeys?: number
}

// An update has two objects of up to 3 MiB, and JSON can swell them.
export const mostMebibytesAtOnce = 16

const [quote, backslash, comma, colon] = [0x22, 0x5c, 0x2c, 0x3a]
const opens = (byte: number): boolean => byte === 0x7b || byte === 0x5b
const closes = (byte: number): boolean => byte === 0x7d || byte === 0x5d

/** Cuts parts out of JSON as it arrives, in linear time and without parsing it. */
export class JsonCutter {
  readonly #options: CutterOptions
  readonly #decoder = new StringDecoder()
  #remains = ''
  #keptBytes = 0
  #part: Buffer[] = []
  #partBytes = 0
  #depth = 0
  #values = 0
  #keys = 0
  #previous = 0
  #inString = false
  #isEscaped = false

  constructor(options: CutterOptions) {
    this.#options = options
  }

  /** Throws at a limit, with a message that continues a sentence such as "The review". */
  push(chunk: Buffer): void {
    const { depth } = this.#options
    let from = 0
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] ?? 0
      if (this.#isEscaped) this.#isEscaped = false
      else if (byte === quote) this.#inString = !this.#inString
      else if (this.#inString) this.#isEscaped = byte === backslash
      else if (opens(byte)) {
        if (++this.#depth === depth) {
          this.#keep(chunk.subarray(from, at))
          from = at
        }
      } else if (this.#depth < depth) {
        if (byte === comma || byte === colon || (closes(byte) && !opens(this.#previous))) this.#count()
        if (byte === colon) this.#countKey()
        if (closes(byte)) this.#depth--
      } else if (closes(byte) && this.#depth-- === depth) {
        this.#cut(chunk.subarray(from, at + 1))
        from = at + 1
        this.#endPart()
      }
      this.#previous = byte
    }
    if (this.#depth < depth) this.#keep(chunk.subarray(from))
    else this.#cut(chunk.subarray(from))
  }

  /** What remains, with the stand-ins. */
  end(): string {
    if (this.#inString || this.#depth !== 0) throw new SyntaxError('The JSON ends too early')
    return this.#remains + this.#decoder.end()
  }

  #count(): void {
    const { mostValues } = this.#options
    if (++this.#values > mostValues)
      throw new RangeError(`is over the limit of ${mostValues.toLocaleString('en')} keys and values`)
  }

  #countKey(): void {
    const { mostKeys = Infinity } = this.#options
    if (++this.#keys > mostKeys)
      throw new RangeError(`is over the limit of ${mostKeys.toLocaleString('en')} keys`)
  }

  #endPart(): void {
    this.#count()
    this.#remains += this.#options.standIn(Buffer.concat(this.#part))
    this.#part = []
    this.#partBytes = 0
  }

  #keep(bytes: Buffer): void {
    checkSize((this.#keptBytes += bytes.length))
    this.#remains += this.#decoder.write(bytes)
  }

  #cut(bytes: Buffer): void {
    checkSize((this.#partBytes += bytes.length))
    this.#part.push(bytes)
  }
}

function checkSize(bytes: number): void {
  if (bytes > mostMebibytesAtOnce * 2 ** 20)
    throw new RangeError(`has a part that is over the limit of ${mostMebibytesAtOnce} MiB`)
}
