// kubectl sends protobuf for "create namespace" and the like. The fields' numbers are those of Kubernetes' API.
import { BinaryReader } from '../../base/protobuf.js'
import { ApiError } from '../../failure/api-error.js'
import { put, type Fields } from '../../kube/json.js'
import { badRequest, refusal } from '../model/statuses.js'

/** Each message's fields in the order of their numbers, as `name:type`. A bare name is text, and `-` is skipped. */
const messages: Record<string, string> = {
  Envelope: 'type:TypeMeta raw:bytes',
  TypeMeta: 'apiVersion kind',
  ObjectMeta: 'name generateName namespace - - - - - - - labels:{}text annotations:{}text',
  Namespace: 'metadata:ObjectMeta - -',
  ConfigMap: 'metadata:ObjectMeta data:{}text binaryData:{}bytes',
  Secret: 'metadata:ObjectMeta data:{}bytes type',
  ServiceAccount: 'metadata:ObjectMeta',
  SelfSubjectReview: '- -',
  SelfSubjectAccessReview: '- spec:AccessSpec -',
  AccessSpec: 'resourceAttributes:ResourceAttributes nonResourceAttributes:NonResourceAttributes',
  ResourceAttributes: 'namespace verb group version resource subresource name',
  NonResourceAttributes: 'path verb',
}

const magicBytes = 4

const notRead = (what: string): ApiError =>
  refusal({
    code: 415,
    message: `The in-memory API server does not read ${what} as protobuf. Send JSON or YAML, as "kubectl create … --dry-run=client -o yaml | kubectl apply -f -" does.`,
  })

export function fromProtobuf(body: Buffer): Fields {
  try {
    const envelope = read(body.subarray(magicBytes), 'Envelope') as { type: { kind: string }; raw: string }
    const { kind } = envelope.type
    if (!Object.hasOwn(messages, kind)) throw notRead(`a ${kind}`)
    return { ...envelope.type, ...read(Buffer.from(envelope.raw, 'base64'), kind) }
  } catch (error) {
    throw error instanceof ApiError ? error : badRequest('the body of the request is not valid protobuf')
  }
}

function read(bytes: Uint8Array, message: string): Fields {
  const entry = message.startsWith('{}') ? `key value:${message.slice(2)}` : undefined
  const declared = (entry ?? messages[message] ?? '').split(' ')
  const fields: Fields = {}
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len;) {
    const [number, wireType] = reader.tag()
    const [name, type = 'text'] = declared[number - 1]?.split(':') ?? []
    if (name && name !== '-') {
      const value = valueOf(Buffer.from(reader.bytes()), type)
      if (!type.startsWith('{}')) fields[name] = value
      else put((fields[name] ??= {}) as Fields, (value as { key: string }).key, (value as Fields).value ?? '')
    } else if (reader.skip(wireType).some(Boolean) && !name) throw notRead(`field ${number} of a ${message}`)
  }
  return fields
}

const valueOf = (bytes: Buffer, type: string): unknown =>
  type === 'text' ? bytes.toString() : type === 'bytes' ? bytes.toString('base64') : read(bytes, type)
