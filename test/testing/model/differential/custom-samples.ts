// Three CRDs, and objects for them.
import { ratcheted } from '../../../../src/resource/guards.js'
import type { Sample } from './built-in-samples.js'
import type { Dice } from './dice.js'

const group = 'differential.example'
const text = { type: 'string', maxLength: 20 }
const integer = { type: 'integer' }
const object = (properties: object, more?: object) => ({ type: 'object', properties, ...more })
const list = (items: object, type: string, keys?: string[]) => ({
  type: 'array',
  items,
  maxItems: 5,
  'x-kubernetes-list-type': type,
  'x-kubernetes-list-map-keys': keys,
})
const rules = (...all: object[]) => ({ 'x-kubernetes-validations': all })

const status = object({
  replicas: integer,
  phase: { ...text, enum: ['Up', 'Down'] },
  conditions: list(
    object(
      { type: text, status: text, since: { type: 'string', format: 'date-time' } },
      { required: ['type', 'status'] },
    ),
    'map',
    ['type'],
  ),
})

/** What only the strict version has. The lax one stores values that break it, and later writes must ratchet. */
function gadget(isStrict: boolean) {
  const strict = (more: object) => (isStrict ? more : {})
  const port = object(
    { port: { ...integer, ...strict({ maximum: 100 }) }, protocol: { ...text, default: 'TCP' }, name: text },
    { required: ['port'] },
  )
  const spec = object(
    {
      replicas: { ...integer, default: 1, ...strict({ minimum: 0, maximum: 5 }) },
      colour: { ...text, ...strict({ enum: ['red', 'blue'] }) },
      name: { ...text, ...strict({ pattern: '^[a-z]+$', minLength: 2 }) },
      ratio: { type: 'number' },
      note: { ...text, nullable: true },
      size: { 'x-kubernetes-int-or-string': true },
      tags: list(text, 'set'),
      args: list({ ...text, ...strict({ minLength: 1 }) }, 'atomic'),
      ports: list(port, 'map', ['port', 'protocol']),
      settings: { type: 'object', additionalProperties: text, ...strict({ maxProperties: 2 }) },
      whole: object({ a: text, b: text }, { 'x-kubernetes-map-type': 'atomic' }),
      nested: object({
        on: { type: 'boolean', default: false },
        inner: object({ depth: { ...integer, default: 3 } }, { default: {} }),
      }),
      free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
    },
    strict(
      rules({
        rule: "!has(self.name) || self.name != 'nobody'",
        message: 'needs another name',
        fieldPath: '.name',
      }),
    ),
  )
  return object({ spec, status })
}

const ruled = object(
  {
    spec: object(
      {
        id: { ...text, ...rules({ rule: 'self == oldSelf', message: 'is immutable' }) },
        least: { ...integer, ...rules({ rule: 'self >= oldSelf', reason: 'FieldValueForbidden' }) },
        most: integer,
        'max-age': { type: 'number', ...rules({ rule: 'self < 9.5' }) },
        zones: { ...list(text, 'set'), ...rules({ rule: 'self == oldSelf || size(self) > size(oldSelf)' }) },
        steps: list(
          object(
            { name: text, run: { ...text, ...rules({ rule: 'self == oldSelf' }) } },
            { required: ['name'], ...rules({ rule: "self.name.matches('^[a-c]$')" }) },
          ),
          'map',
          ['name'],
        ),
        from: {
          type: 'string',
          format: 'date-time',
          ...rules({ rule: "self < timestamp('2021-01-01T00:00:00Z')" }),
        },
      },
      rules(
        { rule: 'self.least <= self.most', messageExpression: "'most is too small'" },
        {
          rule: "self.?max__dash__age.orValue(1.0) > 0.0 && (!has(self.steps) || self.steps.all(s, s.name != 'x'))",
        },
      ),
    ),
    status,
  },
  rules(ratcheted({ rule: '!has(self.spec) || !has(self.spec.most) || self.spec.most != 7' }), {
    rule: "!self.metadata.name.endsWith('z')",
  }),
)

const crd = (kind: string, scope: string, versions: object[]) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: { group, scope, names: { kind, plural: `${kind.toLowerCase()}s` }, versions },
})

const version = (name: string, openAPIV3Schema: object, subresources?: object) => ({
  name,
  served: true,
  storage: name === 'v1',
  schema: { openAPIV3Schema },
  subresources,
})
const both = {
  status: {},
  scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' },
}

export const crds = [
  crd('Gadget', 'Namespaced', [version('v1', gadget(true), both), version('v2', gadget(false), both)]),
  crd('Rule', 'Namespaced', [version('v1', ruled, { status: {} })]),
  crd('Blob', 'Cluster', [version('v1', { type: 'object', 'x-kubernetes-preserve-unknown-fields': true })]),
]

const anything = (d: Dice) => ({
  a: d.pick<unknown>(undefined, 1, 'one', [1, 2], { b: 1 }, { b: 2, c: { d: true } }, {}),
  list: d.maybe(d.some({ name: 'a' }, { name: 'b' })),
  map: d.maybe({ x: d.maybe(1.5), y: d.maybe('y') }),
})

const statusSample = (d: Dice) => ({
  replicas: d.mostly(d.maybe(2), -1),
  phase: d.mostly(d.maybe(d.pick('Up', 'Down')), 'Sideways'),
  conditions: d.maybe(
    d.some(
      ...['Ready', 'Stalled'].map((type) => ({
        type,
        status: d.pick('True', 'False'),
        since: d.mostly(d.maybe('2020-01-02T03:04:05Z'), 'today'),
      })),
    ),
  ),
})

export const customSamples: Sample[] = [
  {
    apiVersion: `${group}/v1`,
    kind: 'Gadget',
    weight: 12,
    body: (d) => ({
      spec: {
        replicas: d.pick(undefined, undefined, 0, 1, 2, 3, 4, 9),
        colour: d.maybe(d.pick('red', 'blue', 'red', 'blue', 'green')),
        name: d.maybe(d.pick('ab', 'cd', 'ef', 'gh', 'nobody', 'A', 'AB')),
        ratio: d.maybe(d.pick(1, 0.5), 0.3),
        note: d.pick(undefined, null, d.mostly('note', 'n'.repeat(21))),
        size: d.pick<unknown>(undefined, 1, '1', '50%'),
        tags: d.maybe(d.some('a', 'b', 'c')),
        args: d.maybe(d.some('a', 'b', d.pick('c', 'd', '')), 0.3),
        ports: d.maybe(
          d.some<object>(
            { port: 80, name: d.maybe('http') },
            { port: 53, protocol: d.pick(undefined, 'TCP', 'UDP') },
            { port: d.pick(1, 2, 443), name: d.maybe('x') },
          ),
        ),
        settings: d.maybe({ a: d.maybe(d.pick('1', '2')), b: d.maybe('1'), c: d.maybe('1', 0.2) }),
        whole: d.maybe({ a: d.maybe('1'), b: d.maybe('2') }, 0.3),
        nested: d.maybe({ on: d.maybe(true), inner: d.maybe({ depth: d.maybe(1) }) }),
        free: d.maybe(anything(d), 0.4),
      },
    }),
    status: statusSample,
  },
  {
    apiVersion: `${group}/v1`,
    kind: 'Rule',
    weight: 4,
    body: (d) => ({
      spec: {
        id: d.maybe(d.pick('a', 'b')),
        least: d.pick(1, 2, 3),
        most: d.mostly(d.pick(2, 5, 6, 8, 9, 7), undefined),
        'max-age': d.maybe(d.mostly(d.pick(1, 2.5), 0, 10)),
        zones: d.maybe(d.some('a', 'b', 'c')),
        steps: d.maybe(
          d.some({ name: 'a', run: d.pick('1', '2') }, { name: d.mostly('b', 'x', 'y'), run: d.maybe('1') }),
        ),
        from: d.maybe(d.mostly('2020-01-02T03:04:05+02:00', '2022-01-02T03:04:05Z')),
      },
    }),
    status: statusSample,
  },
  {
    apiVersion: `${group}/v1`,
    kind: 'Blob',
    weight: 3,
    body: (d) => ({ spec: d.maybe(anything(d), 0.9), status: d.maybe(anything(d), 0.3) }),
  },
]
