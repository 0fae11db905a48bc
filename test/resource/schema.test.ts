import { crdOf, defineResource } from 'evenkeel'
import { expect, test } from 'vitest'
import { z } from 'zod'

const identity = { group: 'example.com', version: 'v1', kind: 'Thing' }
const tree = z.object({
  get children() {
    return z.array(tree)
  },
})

test.each([
  [z.date(), 'Use z.iso.datetime()'],
  [z.bigint(), 'Use z.int()'],
  [z.set(z.string()), 'Use z.array()'],
  [z.tuple([z.string(), z.int()]), 'Use z.array() or z.object()'],
  [z.string().transform(Number), 'in the controller'],
  [z.union([z.string(), z.boolean()]), 'a union of different types'],
  [z.number().default(Math.random), 'a default that changes'],
  [z.object({ a: z.string() }).catchall(z.int()), 'named fields beside'],
  [
    z.array(z.object({ id: z.string().optional() })).meta({ listMapKeys: ['id'] }),
    'required or with a default',
  ],
  [tree, 'contains itself'],
])('a schema that Kubernetes cannot express is refused with its path: %#', (field, fix) => {
  const define = () =>
    defineResource({ ...identity, spec: z.object({ parts: z.array(z.object({ field })) }) })
  expect(define).toThrow('Thing.spec.parts[].field')
  expect(define).toThrow(fix)
})

// That these accept all that zod does is in agreement.cluster.test.ts. Here, they must still refuse what they can.
test.each([
  [z.string().regex(/^[-a-z0-9._/]{1,63}\.x-y$/), { pattern: '^[-a-z0-9._/]{1,63}\\.x-y$' }],
  [z.string().regex(/^(?!kube-)(?<name>\w+)$/i), { pattern: '(?i)^(\\w+)$' }],
  [z.string().regex(/^\S+$/), { pattern: '^\\S+$' }],
  [
    z.string().min(2).max(5).max(9).trim().max(3),
    { minLength: z.string().min(2).safeParse('😀').success ? 1 : 2, maxLength: 5 },
  ],
  [z.iso.datetime({ offset: true }), { format: 'date-time' }],
  [z.string().default('a'), { default: 'a' }],
  [z.int32().gt(0).min(0), { type: 'integer', minimum: 0, exclusiveMinimum: true, maximum: 2 ** 31 - 1 }],
  [z.int().min(0.5).lt(9.5), { type: 'integer', minimum: 1, maximum: 9 }],
  [z.float64().max(0.5), { type: 'number', maximum: 0.5 }],
])('the CRD has the checks that the server can make: %#', (field, checks) => {
  const [version] = crdOf(defineResource({ ...identity, spec: z.object({ field }) })).spec.versions
  expect(version.schema.openAPIV3Schema.properties.spec.properties.field).toEqual({
    type: 'string',
    ...checks,
  })
})

test.each([
  [{ group: 'example' }, 'group must be'],
  [{ kind: 'thing' }, 'kind must be'],
  [{ versions: ['V2'] }, 'a version must be'],
  [{ scope: 'cluster' }, 'scope must be'],
  [{ spec: { size: 'number' } }, 'spec must be a zod 4 schema'],
  [{ shortName: 't' }, 'there is no option "shortName"'],
])('defineResource refuses %o', (options, message) => {
  expect(() => defineResource({ ...identity, ...options })).toThrow(message)
})

test('an external resource keeps the fields that its schema does not name', () => {
  const Theirs = defineResource({
    ...identity,
    external: true,
    spec: z.object({ known: z.int().default(1) }),
  })
  expect(Theirs.parse?.({ metadata: {}, spec: { other: true } }).spec).toEqual({ known: 1, other: true })
})
