import { crdOf, defineResource } from 'evenkeel'
import { expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'

/** The CRD's schema for a field, and the warnings that defining it gives. */
function convert(field: z.ZodType) {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  onTestFinished(() => warn.mockRestore())
  const Thing = defineResource({
    group: 'example.com',
    version: 'v1',
    kind: 'Thing',
    spec: z.object({ field }),
  })
  const node = crdOf(Thing).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.field
  const rules = node['x-kubernetes-validations']
  return { node, rules, warnings: warn.mock.calls.map(([warning]) => warning) }
}

const ordered = { rule: 'self.min <= self.max', message: 'min exceeds max' }
const fixed = { rule: 'self == oldSelf' }
const plain = z.object({ min: z.int(), max: z.int(), unit: z.string().optional() })
const range = plain.meta({ rules: [ordered], 'x-kubernetes-map-type': 'atomic' })
const more = { step: z.int() }

test.each([
  () => range.extend(more),
  () => range.safeExtend(more),
  () => range.merge(z.object(more)),
  () => range.pick({ min: true, max: true }),
  () => range.omit({ unit: true }),
  () => range.partial({ unit: true }),
  () => range.required(),
  () => range.strict().loose().strip().passthrough().catchall(z.unknown()),
  () => range.describe('A range.').extend(more).extend({ other: z.int() }),
  () => range.refine(Boolean).safeExtend(more).optional(),
  () => range.meta({ title: 'Range' }).extend(more),
  () =>
    z.discriminatedUnion(
      'unit',
      ['s', 'm'].map((unit) => range.extend({ unit: z.literal(unit) })),
    ),
])('hints are kept by %s', (derive) => {
  const { node, rules, warnings } = convert(derive())
  expect(rules).toEqual([ordered])
  expect(node['x-kubernetes-map-type']).toBe('atomic')
  expect(warnings).toEqual([])
})

test.each([
  () => range.meta({ rules: [fixed] }),
  () => range.meta({ rules: [ordered, fixed] }),
  () =>
    range
      .extend(more)
      .meta({ rules: [fixed] })
      .extend({}),
  () => range.optional().meta({ 'x-kubernetes-validations': [fixed] }),
  () => range.merge(z.object(more).meta({ rules: [fixed] })),
])('rules add up in %s', (derive) => {
  expect(convert(derive()).rules).toEqual([ordered, fixed])
})

test('hints reach neither the schema that they were added to, nor one made of the same fields', () => {
  expect(convert(plain.extend(more)).rules).toBeUndefined()
  expect(convert(z.object(range.shape)).rules).toBeUndefined()
})

test('a rule passes while a field that has become optional is absent', () => {
  expect(convert(range.partial()).rules).toEqual([
    { ...ordered, rule: '!has(self.min) || !has(self.max) || (self.min <= self.max)' },
  ])
})

test('a rule on a removed field is left out, with a warning', () => {
  const aged = range.extend({ 'max-age': z.int() }).meta({ rules: [{ rule: 'self.max__dash__age > 0' }] })
  expect(convert(aged.omit({ 'max-age': true }).strict())).toMatchObject({
    rules: [ordered],
    warnings: [
      'Thing.spec.field: The rule "self.max__dash__age > 0" is left out, since the field max-age was removed.',
    ],
  })
})

test.each([
  ['rule', { ...ordered }],
  ['rule', { rule: [ordered] }],
  ['Rules', { Rules: ordered }],
  ['ruels', { ruels: [ordered] }],
  ['validations', { validations: [ordered] }],
  ['x-kubernetes-validation', { 'x-kubernetes-validation': [ordered] }],
])('the key %s is read as rules, with a warning', (key, meta) => {
  expect(convert(plain.meta(meta).extend(more))).toMatchObject({
    rules: [ordered],
    warnings: [expect.stringContaining(`Thing.spec.field: The key "${key}" in .meta() is read as rules`)],
  })
})

test('a misspelt listMapKeys is read, and outlasts a later check', () => {
  const { node, warnings } = convert(z.array(plain).meta({ listMapKey: 'min' }).max(3))
  expect(node['x-kubernetes-list-map-keys']).toEqual(['min'])
  expect(warnings).toEqual([expect.stringContaining('is read as listMapKeys')])
})

test("any other key gets a warning, unless it is zod's or starts with x-", () => {
  const { rules, warnings } = convert(z.string().meta({ roles: ['admin'], title: 'A', 'x-widget': 'text' }))
  expect(rules).toBeUndefined()
  expect(warnings).toEqual([expect.stringContaining('"roles" in .meta() has no effect')])
})

test('a maximum on the wrong type gets a warning', () => {
  expect(convert(z.array(z.int()).meta({ maxProperties: 3 }))).toMatchObject({
    node: expect.not.objectContaining({ maxProperties: 3 }),
    warnings: [expect.stringContaining('no effect on this type')],
  })
})

test.each([
  [z.string().meta({ rules: [{ expression: 'true' }] }), 'these rules'],
  [z.union([z.int(), z.string().meta({ rules: [fixed] })]), 'one side of a union'],
  [z.union([range.extend(more), plain]), 'one side of a union'],
  [z.union([z.array(plain).meta({ listMapKeys: ['min'] }), z.array(plain)]), 'one side of a union'],
  [z.record(z.string().meta({ rules: [fixed] }), z.int()), 'the keys of a record'],
])('a hint that cannot be kept is refused: %#', (field, problem) => {
  expect(() => convert(field)).toThrow(problem)
})

test('a field keeps the type and the length that a rule needs', () => {
  const fields = z.object({ count: z.coerce.number().int(), name: z.string().trim().min(1).max(9) })
  expect(convert(fields.meta({ rules: [fixed] })).node.properties).toEqual({
    count: { type: 'integer' },
    name: { type: 'string', maxLength: 9 },
  })
})
