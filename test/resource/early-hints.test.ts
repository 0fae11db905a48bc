import { expect, test } from 'vitest'
import { z } from 'zod'

const ordered = { rule: 'self.from <= self.to' }
const span = z.object({ from: z.int(), to: z.int(), note: z.string() }).meta({ rules: [ordered] })
const early = [span.extend({ step: z.int() }), span.partial(), span.omit({ note: true }).strict()]
const unrelated = [span.pick({ note: true }), z.object({ from: z.int(), to: z.int() })]

const count = z.int()
const plain = z.object({ count })
const sharing = [plain.extend({ unit: z.string() }).meta({ rules: [{ rule: 'self.count > 0' }] })]
sharing.push(plain, z.object({ count, other: count }))

// Only now, as when a module of schemas is imported first.
const { crdOf, defineResource } = await import('evenkeel')

function rulesOf(spec: z.ZodType) {
  const crd = crdOf(defineResource({ group: 'example.com', version: 'v1', kind: 'Thing', spec }))
  return crd.spec.versions[0].schema.openAPIV3Schema.properties.spec['x-kubernetes-validations']
}

test.for(early)('a schema that was derived too early to keep its rule is refused: %#', (schema) => {
  expect(() => rulesOf(z.object({ schema }))).toThrow(
    /^Thing.spec.schema .*self.from <= self.to.*import 'evenkeel'/,
  )
})

test('an early schema keeps its rule, and passes it on from now', () => {
  expect([span, span.describe('A span.'), span.extend({})].map(rulesOf)).toEqual([
    [ordered],
    [ordered],
    [ordered],
  ])
  expect(rulesOf(span.partial())).toHaveLength(1)
})

test('an early schema that only shares a field with one that has a rule is left alone', () => {
  expect(sharing.map((schema) => rulesOf(schema)?.length)).toEqual([1, undefined, undefined])
})

test('an early schema without the fields of the rule is left alone', () => {
  expect(unrelated.map(rulesOf)).toEqual([undefined, undefined])
})
