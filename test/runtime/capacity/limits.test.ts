import { describe, expect, test } from 'vitest'
import { ConfigMap } from '../../../src/kube/kinds.js'
import { parkedIn, poolOf, ready } from '../../../src/resource/conditions.js'
import { Limits } from '../../../src/runtime/capacity/limits.js'
import { KeyStates } from '../../../src/runtime/state/key-states.js'

const working = { state: 'Reconciling', reason: 'Waiting', message: '' }

/** An object with what the status store would say about it. Its name's place in the alphabet is its age. */
const job = (name: string, facts = {}) => ({
  metadata: { name, uid: name, creationTimestamp: new Date(name.charCodeAt(0) * 1000).toISOString() },
  standing: working,
  ...facts,
})

function limitsOf(...limits) {
  const acquired: string[] = []
  const status = {
    read: ({ standing, nextRetryTime }) => ({ standing, nextRetryTime, retryCount: 0 }),
    isSettled: ({ standing }) => ['Ready', 'Stalled'].includes(standing?.state),
    isUnseen: ({ standing }) => !standing,
    createdOnce: ({ created }) => created ?? [],
  }
  const options = { kind: ConfigMap, status, readerFor() {}, onAcquired: (key: string) => acquired.push(key) }
  const filled = limits.map((limit) => ({ pool: 'all', holds: ({ running }) => running, ...limit }))
  return { acquired, limits: new Limits({ ...options, states: new KeyStates(), limits: filled }) }
}

test('a freed slot goes to the oldest object in line, and one that is in use is not freed', () => {
  const { limits, acquired } = limitsOf({ max: 1 })
  expect(['d', 'c', 'b'].map((name) => limits.acquire(job(name)))).toEqual([undefined, 'all', 'all'])
  limits.releaseUnused(job('d', { running: true }))
  expect(acquired).toEqual([])
  limits.releaseUnused(job('d'))
  limits.release('b')
  expect(acquired).toEqual(['b', 'c'])
})

test.each([ready, { state: 'Stalled', reason: 'Failed', message: '' }])(
  'a $state object needs no slot',
  (standing) => {
    expect(limitsOf({ max: 0 }).limits.acquire(job('a', { standing }))).toBeUndefined()
  },
)

test('a settled object needs a slot if it wants to start work', () => {
  const { limits } = limitsOf({ max: 0, wants: ({ eager }) => eager })
  expect([true, false].map((eager) => limits.acquire(job('a', { standing: ready, eager })))).toEqual([
    'all',
    undefined,
  ])
})

test('a new object does not inherit the slot of a deleted one with its name', () => {
  const { limits, acquired } = limitsOf({ max: 1 })
  limits.acquire(job('a'))
  limits.acquire(job('b'))
  const replacement = job('z')
  replacement.metadata.name = 'a'
  // The deleted object's reconcile may still be running when its replacement is first seen.
  limits.request(replacement)
  expect(acquired).toEqual([])
  expect([limits.acquire(replacement), acquired]).toEqual(['all', ['b']])
})

test('a parked object goes on naming its pool while that is full, so that its status need not change', () => {
  const { limits } = limitsOf({ max: 0 }, { pool: 'team', max: 0 })
  expect(limits.acquire(job('a'))).toBe('all')
  expect(limits.acquire(job('b', { standing: parkedIn('team') }))).toBe('team')
})

test('a bad max is the error of its own object, and stops no other', () => {
  const { limits } = limitsOf({ max: ({ metadata }) => (metadata.name === 'a' ? NaN : 1) })
  limits.rebuild([job('a'), job('b')], () => false)
  expect(() => limits.acquire(job('a'))).toThrow('The max of pool all is NaN')
  expect(limits.acquire(job('b'))).toBeUndefined()
})

describe('after a restart, the one slot goes to the older object `a`, unless the newer object `b` has it', () => {
  test.each([
    ['b is running', 'b', {}, { running: true }],
    ['b was creating its child', 'b', {}, { creating: true }],
    ['b has created a child, and its status does not say so yet', 'b', {}, { created: ['Job/b'] }],
    ['a waits for a retry', 'b', { nextRetryTime: '2030-01-01T00:00:00Z' }, {}],
    ['neither has started', 'a', {}, {}],
    ['b looks as if it is running, but is parked', 'a', {}, { running: true, standing: parkedIn('all') }],
    [
      'b looks as if it is running, but was never reconciled',
      'a',
      {},
      { running: true, standing: undefined },
    ],
    ['b created a child, and has finished', 'a', {}, { created: ['Job/b'], standing: ready }],
  ])('%s', (_, holder, a, b) => {
    const { limits } = limitsOf({ max: 1 })
    limits.rebuild([job('a', a), job('b', b)], ({ creating }) => creating)
    expect(['a', 'b'].filter((name) => limits.acquire(job(name)) === undefined)).toEqual([holder])
  })
})

describe('the stored wording of a parked object, which later releases must go on reading', () => {
  test.each(['shop/compute', 'team red', 'two\nlines'])('for the pool %j', (pool) => {
    const stored = { state: 'Reconciling', reason: 'Capacity', message: `Waiting for room in pool ${pool}` }
    expect(parkedIn(pool)).toEqual(stored)
    expect(poolOf(stored)).toBe(pool)
  })

  test("a controller's own message names no pool", () => {
    expect(poolOf({ ...working, message: 'Waiting for room in pool all' })).toBeUndefined()
    expect(poolOf({ ...working, reason: 'Capacity', message: 'Low on disk' })).toBeUndefined()
  })
})
