import { expect, test } from 'vitest'
import { echoIn } from '../../src/kube/echo.js'

const ours = { metadata: { name: 'a', resourceVersion: '12' } }
const known = (version: string) => (version === '12' ? ours : undefined)
const line = (type: string, object: object) => JSON.stringify({ type, object })

test.each(['ADDED', 'MODIFIED'])('%s with a version that we hold gives our own copy', (type) => {
  const event = echoIn(line(type, ours), known)
  expect(event?.type).toBe(type)
  expect(event?.object).toBe(ours)
})

test.each([
  ['another version', line('MODIFIED', { metadata: { resourceVersion: '123' } })],
  ['a deletion', line('DELETED', ours)],
  ['a bookmark', line('BOOKMARK', ours)],
  ['an event without a version', line('MODIFIED', { code: '12' })],
  [
    'our version in a field before the real one',
    line('MODIFIED', { data: { resourceVersion: '12' }, metadata: { resourceVersion: '11' } }),
  ],
  [
    'our version quoted in an annotation',
    line('MODIFIED', { metadata: { annotations: { last: JSON.stringify(ours) }, resourceVersion: '11' } }),
  ],
])('%s is no echo', (_, text) => {
  expect(echoIn(text, known)).toBeUndefined()
})
