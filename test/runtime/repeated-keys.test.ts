import { ApiError } from 'evenkeel'
import { expect, test } from 'vitest'
import { withoutRepeatedKeys } from '../../src/runtime/write/repeated-keys.js'

const refusal = (...lines: [path: string, key: string][]) =>
  new ApiError({
    code: 500,
    message: `failed to create typed patch object (/a; example.com/v1, Kind=A): ${lines.length > 1 ? 'errors:\n  ' : ''}${lines
      .map(([path, key]) => `${path}: duplicate entries for key [${key}]`)
      .join('\n  ')}`,
  })

test('finds a set under a name with dots, and under an item of a list with no keys', () => {
  const spec = (tags) => ({ spec: { 'a.b': [{ tags: ['x', 'x'] }, { tags }] } })
  expect(withoutRepeatedKeys(spec(['x', 'y', 'x']), refusal(['.spec.a.b[1].tags', '="x"']))).toEqual(
    spec(['x', 'y']),
  )
})

test('gives nothing if it cannot find the repeat, so that the refusal is reported', () => {
  expect(withoutRepeatedKeys({ env: [{ name: 'A' }] }, refusal(['.env', 'name="A"']))).toBeUndefined()
})

test('takes a long list of repeats, and a variable that would double at each', () => {
  const names = Array.from({ length: 30_000 }, (_, index) => `V${index}`)
  const doubling = Array.from({ length: 100 }, () => ({ name: 'V0', value: '$(V0)$(V0)' }))
  const env = [...[...names, ...names].map((name) => ({ name, value: '' })), ...doubling]
  const merged = withoutRepeatedKeys({ env }, refusal(...names.map((name) => ['.env', `name="${name}"`])))
  expect(merged.env).toHaveLength(names.length)
})

test('refuses a variable that builds on an earlier one whose value it cannot know', () => {
  const env = [
    { name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    { name: 'NODE', value: '$(NODE).local' },
  ]
  expect(() => withoutRepeatedKeys({ env }, refusal(['.env', 'name="NODE"']))).toThrow(
    'Give the earlier one another name',
  )
})
