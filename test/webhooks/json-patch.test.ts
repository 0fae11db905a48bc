import fc from 'fast-check'
import { expect, test } from 'vitest'
import { jsonPatch } from '../../src/runtime/webhooks/admission/json-patch.js'
import { holds } from '../support/property.js'

function applied(document, steps) {
  const root = { '': structuredClone(document) }
  for (const { op, path, value } of steps) {
    const names = path.split('/').map((name) => name.replaceAll('~1', '/').replaceAll('~0', '~'))
    const last = names.pop()
    const parent = names.reduce((inner, name) => inner[name], root)
    expect(op === 'add' || last in parent).toBe(true)
    if (Array.isArray(parent)) parent.splice(last, op === 'add' ? 0 : 1, ...(op === 'remove' ? [] : [value]))
    else if (op === 'remove') delete parent[last]
    else parent[last] = value
  }
  return root['']
}

test('the patch turns any document into any other', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, 2, 'a', null),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(fc.constantFrom('a', 'a/b', '~', '~1', ''), tie('value'), { noNullPrototype: true }),
    ),
  }))
  holds(
    fc.property(value, value, (a, b) => void expect(applied(a, jsonPatch(a, b))).toEqual(b)),
    2000,
  )
})

test('an insertion or a removal in a list is one step', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ name }))
  expect(jsonPatch([b, c], [a, b, c])).toEqual([{ op: 'add', path: '/0', value: a }])
  expect(jsonPatch([a, b, c], [a, c])).toEqual([{ op: 'remove', path: '/1' }])
})
