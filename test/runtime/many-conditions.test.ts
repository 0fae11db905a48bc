import { expect, test } from 'vitest'
import { changesStatus } from '../../src/runtime/write/status.js'

test('compares a status that has very many conditions', () => {
  const wanted = Array.from({ length: 30_000 }, (_, index) => ({
    type: `Part${index}`,
    status: 'True',
    reason: 'Up',
    message: '',
  }))
  const stamp = { observedGeneration: 1, lastTransitionTime: '2030-01-01T00:00:00Z' }
  const status = { conditions: wanted.map((condition) => ({ ...condition, ...stamp })) }
  const object = { metadata: { generation: 1 }, status }
  const scope = { fieldManager: 'evenkeel/parts', reconciled: { kind: {}, require: () => object } }
  const changes = (conditions) => changesStatus(scope, { fields: { conditions } }, 0)
  expect(changes(wanted)).toBe(false)
  expect(changes(wanted.with(-1, { ...wanted.at(-1), status: 'False' }))).toBe(true)
})
