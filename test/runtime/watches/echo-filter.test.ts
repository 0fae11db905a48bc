import { expect, test } from 'vitest'
import { KeyStates } from '../../../src/runtime/state/key-states.js'
import { EchoFilter } from '../../../src/runtime/watches/echo-filter.js'

const version = (resourceVersion: string) => ({ metadata: { uid: 'u', resourceVersion } })

test.each([
  ['its own write', { object: version('2') }, false],
  ["someone else's write", { object: version('3') }, true],
  ['a deletion, even at the version that it wrote', { object: version('2'), deleted: true }, true],
  ['its own write, found by listing again', { object: version('2'), relisted: true }, true],
])(
  'an event that comes before the response is judged when the reconcile ends: %s',
  (_, change, reconcilesAgain) => {
    const filter = new EchoFilter('widget', new KeyStates())
    filter.beginReconcile('a')
    expect(filter.passes('a', change)).toBe(false)
    filter.wrote('a', version('2'))
    expect(filter.endReconcile('a', false).missed).toEqual(reconcilesAgain ? [change] : [])
  },
)

test('an event that comes later is an echo only to the controller and the object that made the write', () => {
  const filter = new EchoFilter('widget', new KeyStates())
  const change = { object: version('2'), author: filter.wrote('a', version('2')) }
  expect(filter.passes('a', change)).toBe(false)
  expect(filter.passes('b', change)).toBe(true)
  expect(new EchoFilter('other', new KeyStates()).passes('a', change)).toBe(true)
})

test.each([true, false])('our own deletion is an echo only if its reconcile failed: %s', (failed) => {
  const filter = new EchoFilter('widget', new KeyStates())
  const [terminating, gone] = [{ object: version('2') }, { object: version('3'), deleted: true }]
  filter.beginReconcile('a')
  filter.passes('a', terminating)
  filter.deleted('a', version('1'))
  expect(filter.endReconcile('a', failed).missed).toEqual(failed ? [] : [terminating])
  expect(filter.passes('a', gone)).toBe(!failed)
  expect(filter.passes('b', gone)).toBe(true)
})
