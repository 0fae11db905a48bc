import { BinaryReader, WireType } from '../../base/protobuf.js'

const nothing = new Uint8Array()
const utf8 = new TextDecoder()

/**
 * One protobuf message, read by field number. A field that the schema does not name is skipped and
 * never decoded, so a container's environment, which can hold secrets, is not kept.
 */
export class Fields<Name extends string> {
  readonly #numbers: Record<Name, number>
  readonly #integers = new Map<number, number>()
  readonly #blocks = new Map<number, Uint8Array[]>()

  constructor(numbers: Record<Name, number>, bytes: Uint8Array) {
    this.#numbers = numbers
    const wanted = Object.values<number>(numbers)
    const reader = new BinaryReader(bytes)
    while (reader.pos < reader.len) {
      const [number, wireType] = reader.tag()
      if (!wanted.includes(number)) reader.skip(wireType, number)
      else if (wireType === WireType.Varint) this.#integers.set(number, Number(reader.int64()))
      else if (wireType !== WireType.LengthDelimited) throw new Error(`field ${number} has the wrong type`)
      else if (this.#blocks.has(number)) this.#blocks.get(number)?.push(reader.bytes())
      else this.#blocks.set(number, [reader.bytes()])
    }
  }

  integer(name: Name): number {
    return this.#integers.get(this.#numbers[name]) ?? 0
  }

  repeated(name: Name): Uint8Array[] {
    return this.#blocks.get(this.#numbers[name]) ?? []
  }

  bytes(name: Name): Uint8Array {
    return this.repeated(name).at(-1) ?? nothing
  }

  text(name: Name): string {
    return utf8.decode(this.bytes(name))
  }

  message<Inner extends string>(name: Name, numbers: Record<Inner, number>): Fields<Inner> {
    return new Fields(numbers, this.bytes(name))
  }
}
