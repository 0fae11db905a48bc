import { BinaryReader } from '../../../base/protobuf.js'
import { isFields, isList, own } from '../../../kube/json.js'
import { Secret } from '../../../kube/kinds.js'
import type { ProxiedRequest } from '../../proxy/request.js'

// A shorter value is hidden only where it is a word of its own, or it would blot out much else.
const shortestAnywhere = 6

/** Every value that a Secret has had or was meant to get during a check, to keep those out of findings and a program's log. */
export class SecretValues {
  /** Each value in the forms in which programs print it. */
  readonly #forms = new Set<string>()

  add(value: Buffer): void {
    const text = value.toString()
    const parts = text.split(/[\r\n]+/).map((line) => line.trim())
    const forms = [
      ...parts.flatMap((part) => [part, JSON.stringify(part).slice(1, -1), encodeURIComponent(part)]),
      value.toString('base64'),
      value.toString('hex'),
      // Go and Rust print bytes as numbers.
      ...[' ', ', '].map((separator) => (value.length > 1 ? value.join(separator) : '')),
    ]
    for (const form of forms) if (/\w/.test(form) || form.length >= shortestAnywhere) this.#forms.add(form)
  }

  /** @param secret a Secret, or a part of one */
  addAllOf(secret: object): void {
    for (const [field, encoding] of [
      ['data', 'base64'],
      ['stringData', 'utf8'],
    ] as const) {
      const values = own(secret, field)
      for (const value of isFields(values) ? Object.values(values) : [])
        if (typeof value === 'string') this.add(Buffer.from(value, encoding))
    }
  }

  /** A write that a fault refuses is never stored, and its error may quote it. */
  addFrom({ resource, group, body }: ProxiedRequest): void {
    if (resource !== Secret.plural || group !== '') return
    if (Buffer.isBuffer(body)) for (const value of valuesInProtobuf(body)) this.add(Buffer.from(value))
    else if (isFields(body)) this.addAllOf(body)
    else if (isList(body))
      for (const { path, value } of body.filter(isFields)) {
        const [, field = '', key] = String(path).split('/')
        this.addAllOf({ [field]: key === undefined ? value : { value } })
      }
  }

  hideIn(line: string): string {
    return [...this.#forms]
      .filter((form) => line.includes(form))
      .sort((a, b) => b.length - a.length)
      .reduce(
        (text, form) =>
          text.replaceAll(form, (_, at: number) => {
            const isInWord = /[a-z\d]/i.test(text.charAt(at - 1) + text.charAt(at + form.length))
            return isInWord && form.length < shortestAnywhere ? form : '[secret]'
          }),
        line,
      )
  }
}

/** After four magic bytes, field 2 is the Secret. Its fields 2 and 4 are maps, whose entries have the value as field 2. */
function valuesInProtobuf(body: Buffer): Uint8Array[] {
  try {
    return fieldsOf(body.subarray(4), 2)
      .flatMap((secret) => fieldsOf(secret, 2, 4))
      .flatMap((entry) => fieldsOf(entry, 2))
  } catch {
    return []
  }
}

function fieldsOf(message: Uint8Array, ...wanted: number[]): Uint8Array[] {
  const found: Uint8Array[] = []
  for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
    const [number, type] = reader.tag()
    if (wanted.includes(number)) found.push(reader.bytes())
    else reader.skip(type)
  }
  return found
}
