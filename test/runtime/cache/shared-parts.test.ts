import fc from 'fast-check'
import { expect, test } from 'vitest'
import { SharedParts } from '../../../src/runtime/cache/shared-parts.js'

test('objects share their equal parts, even with an object that lacks them in between', () => {
  const parts = new SharedParts()
  const pod = (name: string) => ({
    metadata: { name, labels: { app: 'web' } },
    spec: { containers: [{ name: 'main' }] },
  })
  const [first, , third] = [pod('a'), { metadata: { name: 'b' } }, pod('c')].map((each) => parts.share(each))
  expect(third.spec).toBe(first.spec)
  expect(third.metadata.labels).toBe(first.metadata.labels)
})

test('no object changes its content, whatever comes before or after it', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('a', 'b', 0, 1, null, true),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom('x', '0', 'length', 'managedFields', '__proto__'), tie('value'), {
        maxKeys: 2,
      }),
    ),
  }))
  fc.assert(
    fc.property(fc.array(value, { maxLength: 30 }), (specs) => {
      const parts = new SharedParts()
      const text = JSON.stringify(specs.map((spec) => ({ spec })))
      const shared = JSON.parse(text).map((object) => parts.share(object))
      expect(shared).toEqual(JSON.parse(text))
    }),
    { seed: 1, numRuns: 500 },
  )
})
