// Sets each field of the catalogue once, in a dry run of an object that is otherwise valid.
import { clone, fieldOf, isFields, isList, type Fields } from '../../../../src/kube/json.js'
import type { Send } from '../../../../src/kube/send.js'
import type { ApiServer } from '../../../../src/testing/model/api-server.js'
import { builtInTypes, shapeOf } from '../../../../src/testing/model/objects/resource-types.js'
import type { Shape } from '../../../../src/testing/model/objects/shapes.js'
import { builtInSamples, type Sample } from './built-in-samples.js'
import { Comparable, firstDifference } from './comparable.js'
import { Dice } from './dice.js'
import { otherSamples } from './other-samples.js'
import { collectionOf } from './requests.js'
import { ask, createNamespace } from './sequence.js'

const scope = 'fields'
const scalars: Fields = {
  string: 'a',
  bytes: 'YQ==',
  boolean: true,
  int32: 1,
  int64: 1,
  number: 1,
  intOrString: 1,
  quantity: '1500u',
  time: '2020-01-02T03:04:05Z',
  microTime: '2020-01-02T03:04:05.000001Z',
}

const term = { topologyKey: 'zone', labelSelector: { matchLabels: { app: 'a' } } }

/** The least value of these fields is refused, so each is also tried with one that people write. */
const usual: Record<string, unknown[]> = {
  appArmorProfile: [{ type: 'RuntimeDefault' }],
  cidr: ['10.0.0.0/8', '2001:db8::/64', '10.0.0.0/33'],
  dnsConfig: [{ nameservers: ['10.0.0.1'], options: [{ name: 'ndots', value: '2' }] }],
  envFrom: [[{ configMapRef: { name: 'a' } }, { secretRef: { name: 'a' }, prefix: 'A_' }]],
  ephemeral: [
    {
      volumeClaimTemplate: {
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      },
    },
  ],
  expirationSeconds: [600],
  externalIPs: [['192.0.2.1']],
  fieldPath: ['metadata.labels', "metadata.labels['a']", 'spec.nodeName', 'status.podIP', 'status.phase'],
  hostAliases: [[{ ip: '::1', hostnames: ['a'] }]],
  managedBy: ['example.com/a'],
  matchFields: [[{ key: 'metadata.name', operator: 'In', values: ['a'] }]],
  os: [{ name: 'linux' }],
  path: ['/a'],
  persistentVolumeClaimRetentionPolicy: [{ whenDeleted: 'Delete' }],
  podAntiAffinity: [{ requiredDuringSchedulingIgnoredDuringExecution: [term] }],
  preStop: [{ sleep: { seconds: 1 } }, { exec: { command: ['true'] } }, { httpGet: { port: 80 } }],
  resizePolicy: [[{ resourceName: 'cpu', restartPolicy: 'NotRequired' }]],
  resourceFieldRef: [{ containerName: 'main', resource: 'limits.memory' }],
  seccompProfile: [{ type: 'RuntimeDefault' }, { type: 'Localhost', localhostProfile: 'a' }],
  securityContext: [{ privileged: true, allowPrivilegeEscalation: false }],
  timeZone: ['Etc/UTC'],
  topologySpreadConstraints: [0, 1].map((maxSkew) => [
    { ...term, maxSkew, whenUnsatisfiable: 'ScheduleAnyway' },
  ]),
  trafficDistribution: ['PreferClose'],
  weight: [100, 101],
}

/** A value with only the fields that cannot be left out. */
function least(shape: Shape, values = shape.enum): unknown {
  if (shape.type === 'list') return [least(shape.items!, values)]
  if (shape.items) return { cpu: least(shape.items) }
  if (!shape.fields) return values?.[0] ?? scalars[shape.type] ?? {}
  return Object.fromEntries(
    [...shape.fields].flatMap(([name, field]) => (field.absent ? [[name, least(field)]] : [])),
  )
}

function withField(value: unknown, shape: Shape, path: string[], given?: unknown): unknown {
  const [name, ...rest] = path
  if (!name) return given ?? value ?? least(shape)
  if (shape.type === 'list') {
    const [first, ...others] = isList(value) ? value : []
    // A volume may have only one source.
    const item = shape.items!.name === 'Volume' ? { name: fieldOf(first ?? {}, 'name') } : first
    return [withField(item, shape.items!, path, given), ...others]
  }
  const struct = (isFields(value) ? value : least(shape)) as Fields
  return { ...struct, [name]: withField(struct[name], shape.fields!.get(name)!, rest, given) }
}

/** The paths to the fields of the structs that are not in `seen`. A create sets no status. */
function* pathsIn(shape: Shape, seen: Set<unknown>): Iterable<string[]> {
  const { fields } = shape.type === 'list' ? shape.items! : shape
  if (!fields || seen.has(fields)) return
  seen.add(fields)
  for (const [name, field] of fields) {
    if (/^(apiVersion|kind|metadata|status)$/.test(name) && fields.has('metadata')) continue
    yield [name]
    for (const path of pathsIn(field, seen)) yield [name, ...path]
  }
}

export interface FieldResult {
  /** Such as `Pod.spec.hostname`. */
  field: string
  /** Whether the model claims to know the kind's rules. */
  isValidated: boolean
  real: number
  model: number
  difference?: string
}

async function compareKind(sends: Send[], sample: Sample, seen: Set<unknown>): Promise<FieldResult[]> {
  const { apiVersion, kind } = sample
  const type = builtInTypes.find((each) => each.apiVersion === apiVersion && each.kind === kind)!
  const path = `${collectionOf(type, scope)}?dryRun=All&fieldManager=one`
  const metadata = { name: sample.name?.(scope) ?? scope + '-a' }
  // These dice leave out all that is optional, and make no mistakes.
  const base = clone({ apiVersion, kind, metadata, ...sample.body(new Dice(() => 0.999), scope) })
  const results: FieldResult[] = []
  const cases = [[], ...pathsIn(shapeOf(type), seen)].flatMap((steps) =>
    [undefined, ...(usual[steps.at(-1) ?? ''] ?? [])].map((value) => ({ steps, value })),
  )
  for (const { steps, value } of cases) {
    const body = withField(base, shapeOf(type), steps, value) as Fields
    const [real, model] = await Promise.all(sends.map((send) => ask(send, { method: 'POST', path, body })))
    // The two servers may answer in different seconds.
    for (const { body } of [real!, model!])
      for (const entry of body.metadata?.managedFields ?? []) delete entry.time
    const [expected, found] = [real!, model!].map(({ code, body }) =>
      new Comparable().answer(code, body, true),
    )
    const field = [kind, ...steps].join('.')
    const difference = firstDifference(expected, found, `${field}: `)
    results.push({
      field,
      isValidated: !sample.dryRunsOnly,
      real: real!.code,
      model: model!.code,
      difference,
    })
  }
  return results
}

export async function compareFields(real: Send, model: ApiServer): Promise<FieldResult[]> {
  const sends = [real, model.send]
  for (const send of sends) await createNamespace(send, scope)
  const seen = new Set<unknown>()
  const results: FieldResult[] = []
  for (const sample of [...builtInSamples, ...otherSamples])
    results.push(...(await compareKind(sends, sample, seen)))
  return results
}
