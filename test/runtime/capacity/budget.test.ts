import { expect, test } from 'vitest'
import { ManualClock } from '../../../src/observe/index.js'
import { ReconcileBudget } from '../../../src/runtime/capacity/budget.js'
import { KeyStates } from '../../../src/runtime/state/key-states.js'

const version = (name: string, { generation = 1, status = 0, uid = name, ...metadata } = {}) => ({
  kind: 'Thing',
  metadata: { namespace: 'n', name, uid, generation, ...metadata },
  status,
})
const change = (previous, object) => ({ previous, object, deleted: false })
const wrote = (object) => [{ object, deleted: false }]

/** How many rounds of a change and a reconcile pass before one has to wait, out of 2,000. */
async function roundsAllowed(round: (count: number) => [change: object, writes: object[]], everyMs = 0) {
  const clock = new ManualClock()
  const budget = new ReconcileBudget(clock, () => 0, new KeyStates())
  for (let count = 0; count < 2000; count++) {
    const [trigger, writes] = round(count)
    if (budget.admit('n/a', trigger) > 0) return count
    budget.charge('n/a', writes)
    if (everyMs) await clock.advance(everyMs)
  }
  return 'all'
}

const specFight = (n: number) => [
  change(version('child', { generation: n }), version('child', { generation: n + 1 })),
  wrote(version('child', { generation: n + 2 })),
]

test.each([
  ["a fight over a child's spec", specFight, 21],
  [
    'a fight over status',
    (n) => [
      change(version('a', { status: n }), version('a', { status: -1 })),
      wrote(version('a', { status: n + 1 })),
    ],
    21,
  ],
  [
    'a child that is deleted whenever it is made',
    (n) => [{ object: version('child', { uid: n }), deleted: true }, wrote(version('child', { uid: n + 1 }))],
    21,
  ],
  [
    'an object that is made whenever we delete it',
    (n) => [
      change(undefined, version('other', { uid: n })),
      [{ object: version('other', { uid: n }), deleted: true }],
    ],
    21,
  ],
  [
    'the same, with generated names',
    (n) => {
      const pod = version(`pod-${n}`, { generateName: 'pod-' })
      return [change(undefined, pod), [{ object: pod, deleted: true }]]
    },
    21,
  ],
  [
    "a child's progress, copied to our status",
    (n) => [
      change(version('child', { status: n }), version('child', { status: n + 1 })),
      wrote(version('a', { status: n })),
    ],
    501,
  ],
  [
    'edits of the spec',
    (n) => [
      change(version('a', { generation: n }), version('a', { generation: n + 1 })),
      wrote(version('a', { generation: n + 1, status: 1 })),
    ],
    501,
  ],
  ['changes that cause no write', (n) => [specFight(n)[0], []], 'all'],
  [
    'many children that are each repaired once',
    (n) => [{ object: version(`child-${n}`), deleted: true }, wrote(version(`child-${n}`, { uid: 'new' }))],
    'all',
  ],
])('with no time between them, %s', async (_, round, allowed) => {
  expect(await roundsAllowed(round)).toBe(allowed)
})

test('a child can be repaired every five seconds without end', async () => {
  expect(await roundsAllowed(specFight, 5000)).toBe('all')
})

test('the wait grows to a minute while a loop goes on, spares other sources, and ends with the loop', async () => {
  const clock = new ManualClock()
  const budget = new ReconcileBudget(clock, () => 0.999999, new KeyStates())
  async function round() {
    const [trigger, writes] = specFight(1)
    const waitMs = budget.admit('n/a', trigger)
    await clock.advance(waitMs)
    budget.charge('n/a', writes)
    return waitMs / 1000
  }
  const waits: number[] = []
  for (let count = 0; count < 29; count++) waits.push(await round())
  expect(waits.slice(20)).toEqual([0, 1, 2, 4, 8, 16, 32, 60, 60])
  expect(budget.admit('n/a', change(version('a'), version('a', { generation: 2 })))).toBe(0)
  expect(budget.admit('n/b', specFight(1)[0])).toBe(0)
  await clock.advance('3m')
  expect([await round(), await round()]).toEqual([0, 0])
})
