import { BinaryWriter, WireType } from '../../base/protobuf.js'
import { Fields } from './fields.js'
import type { Container, PodSandbox } from './handler.js'

/** The field numbers of ttrpc and NRI, for the fields that we use. */
const schema = {
  request: { service: 1, method: 2, payload: 3, timeoutNano: 4 },
  response: { status: 1, payload: 2 },
  status: { code: 1, message: 2 },
  registerPlugin: { name: 1, index: 2 },
  configure: { runtimeName: 2, runtimeVersion: 3, requestTimeoutMs: 5 },
  configureResponse: { events: 2 },
  synchronize: { pods: 1, containers: 2, more: 3 },
  synchronizeResponse: { more: 2 },
  stateChange: { event: 1, pod: 2, container: 3 },
  eventRequest: { pod: 1, container: 2 },
  pod: { id: 1, name: 2, uid: 3, namespace: 4, labels: 5, linux: 8 },
  mapEntry: { key: 1, value: 2 },
  linuxPod: { cgroupParent: 3 },
  container: { id: 1, podSandboxId: 2, linux: 11 },
  linuxContainer: { resources: 3, cgroupsPath: 5, rdt: 12 },
  resources: { rdtClass: 5 },
  rdt: { closId: 1 },
  optionalString: { value: 1 },
} as const

/** The events that we subscribe to. A name is also that of the event's own method. */
const eventNumbers = { RunPodSandbox: 1, RemovePodSandbox: 3, StartContainer: 6, RemoveContainer: 11 }
const isEvent = (name: string): name is keyof typeof eventNumbers => Object.hasOwn(eventNumbers, name)

export interface NriEvent {
  method: keyof typeof eventNumbers
  pod: PodSandbox
  container: Container
}

/** What the runtime asks of the plugin. */
export type Call =
  | NriEvent
  | { method: 'Configure'; runtime: string; requestTimeoutMs: number }
  | { method: 'Synchronize'; pods: PodSandbox[]; containers: Container[]; more: boolean }
  | { method: 'Shutdown' | 'OtherEvent' | 'Unknown' }

const services = 'nri.pkg.api.v1alpha1'

/** `timeoutMs` is 0 if the runtime gave none. */
export function decodeRequest(bytes: Uint8Array): { call: Call; timeoutMs: number } {
  const request = new Fields(schema.request, bytes)
  const method = request.text('method')
  if (method === '') throw new Error('a request names no method')
  const ours = request.text('service') === `${services}.Plugin`
  return {
    call: ours ? decodeCall(method, request.bytes('payload')) : { method: 'Unknown' },
    timeoutMs: Math.max(0, request.integer('timeoutNano') / 1e6),
  }
}

function decodeCall(method: string, payload: Uint8Array): Call {
  switch (method) {
    case 'Configure': {
      const fields = new Fields(schema.configure, payload)
      const runtime = `${fields.text('runtimeName')} ${fields.text('runtimeVersion')}`
      return { method, runtime, requestTimeoutMs: Math.max(0, fields.integer('requestTimeoutMs')) }
    }
    case 'Synchronize': {
      const fields = new Fields(schema.synchronize, payload)
      return {
        method,
        pods: fields.repeated('pods').map(decodePod),
        containers: fields.repeated('containers').map(decodeContainer),
        more: fields.integer('more') !== 0,
      }
    }
    case 'StateChange': {
      const fields = new Fields(schema.stateChange, payload)
      const [name = ''] = Object.entries(eventNumbers).find(([, n]) => n === fields.integer('event')) ?? []
      return isEvent(name) ? decodeEvent(name, fields) : { method: 'OtherEvent' }
    }
    case 'Shutdown':
      return { method }
    default:
      if (!isEvent(method)) return { method: 'Unknown' }
      return decodeEvent(method, new Fields(schema.eventRequest, payload))
  }
}

function decodeEvent(
  method: NriEvent['method'],
  fields: { bytes(name: 'pod' | 'container'): Uint8Array },
): NriEvent {
  return {
    method,
    pod: decodePod(fields.bytes('pod')),
    container: decodeContainer(fields.bytes('container')),
  }
}

function decodePod(bytes: Uint8Array): PodSandbox {
  const pod = new Fields(schema.pod, bytes)
  const labels = pod.repeated('labels').map((entry) => new Fields(schema.mapEntry, entry))
  return {
    id: pod.text('id'),
    uid: pod.text('uid'),
    name: pod.text('name'),
    namespace: pod.text('namespace'),
    cgroupParent: pod.message('linux', schema.linuxPod).text('cgroupParent'),
    ...(labels.length > 0 && {
      labels: Object.fromEntries(labels.map((label) => [label.text('key'), label.text('value')])),
    }),
  }
}

function decodeContainer(bytes: Uint8Array): Container {
  const container = new Fields(schema.container, bytes)
  const linux = container.message('linux', schema.linuxContainer)
  const closId = linux.message('rdt', schema.rdt).message('closId', schema.optionalString)
  const rdtClass = linux.message('resources', schema.resources).message('rdtClass', schema.optionalString)
  return {
    id: container.text('id'),
    podSandboxId: container.text('podSandboxId'),
    cgroupsPath: linux.text('cgroupsPath'),
    rdtClass: closId.text('value') || rdtClass.text('value'),
  }
}

/** Code 0 is success. */
export function decodeStatus(response: Uint8Array): { code: number; message: string } {
  const status = new Fields(schema.response, response).message('status', schema.status)
  return { code: status.integer('code'), message: status.text('message') }
}

function encode<Name extends string>(
  numbers: Record<Name, number>,
  ...fields: [NoInfer<Name>, number | string | Uint8Array][]
): Uint8Array {
  const writer = new BinaryWriter()
  for (const [name, value] of fields) {
    if (typeof value === 'number') writer.tag(numbers[name], WireType.Varint).int32(value)
    else writer.tag(numbers[name], WireType.LengthDelimited).bytes(Buffer.from(value))
  }
  return writer.finish()
}

export const encodeRegistration = (name: string, index: string): Uint8Array =>
  encode(
    schema.request,
    ['service', `${services}.Runtime`],
    ['method', 'RegisterPlugin'],
    ['payload', encode(schema.registerPlugin, ['name', name], ['index', index])],
  )

const success = (payload: Uint8Array): Uint8Array =>
  encode(schema.response, ['status', encode(schema.status)], ['payload', payload])
const eventMask = Object.values(eventNumbers).reduce((mask, number) => mask | (1 << (number - 1)), 0)

/** Every response that the plugin sends. None of them can fail a pod. */
export const responses = {
  done: success(new Uint8Array()),
  subscribe: success(encode(schema.configureResponse, ['events', eventMask])),
  sendMore: success(encode(schema.synchronizeResponse, ['more', 1])),
  unimplemented: encode(schema.response, [
    'status',
    encode(schema.status, ['code', 12], ['message', 'unknown method']),
  ]),
}
