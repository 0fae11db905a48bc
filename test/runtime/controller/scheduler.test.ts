import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { ManualClock } from '../../../src/observe/index.js'
import { ProbedPools } from '../../../src/runtime/capacity/probed-pools.js'
import { Scheduler } from '../../../src/runtime/controller/scheduler.js'
import type { Next } from '../../../src/runtime/reconcile/request.js'
import { holds } from '../../support/property.js'

const retry: Next = { on: 'timer', afterMs: 500, purpose: 'retry' }
const requeue: Next = { on: 'timer', afterMs: 500, purpose: 'requeue' }
const backoff: Next = { on: 'backoff', afterMs: 500 }
const parked: Next = { on: 'pool', pool: 'quota' }

/** The pools probe every second. */
function setUp() {
  const clock = new ManualClock()
  const pools = new ProbedPools(clock, () => 0)
  const scheduler = new Scheduler({ clock, pools, isHeld: () => true, onQueued() {} })
  return {
    ...{ clock, pools, scheduler },
    /** Queues a key, and ends its reconcile with `next`. */
    reconcile(key: string, next: Next) {
      scheduler.add(key, 'event')
      const request = scheduler.take()
      expect(request?.key).toBe(key)
      scheduler.done(key, next)
      return request!
    },
    /** Ends each reconcile that the scheduler hands out as `nextFor` says, and returns the keys in order. */
    async drain(nextFor: (key: string) => Next) {
      const keys: string[] = []
      for (let request; await clock.advance(0), (request = scheduler.take());) {
        keys.push(request.key)
        scheduler.done(request.key, nextFor(request.key))
      }
      return keys.join('')
    },
  }
}

describe('each wait', () => {
  test.each<[Next, { busy: boolean; parked: number; resynced: boolean; dueAs?: string }]>([
    [{ on: 'change' }, { busy: false, parked: 0, resynced: true }],
    [requeue, { busy: false, parked: 0, resynced: true, dueAs: 'requeue' }],
    [retry, { busy: true, parked: 0, resynced: false, dueAs: 'retry' }],
    [backoff, { busy: true, parked: 0, resynced: false, dueAs: 'retry' }],
    [parked, { busy: false, parked: 1, resynced: false, dueAs: 'capacity' }],
    [{ on: 'slot' }, { busy: false, parked: 1, resynced: false }],
  ])('%j', async (next, { busy, parked, resynced, dueAs }) => {
    const { scheduler, clock, reconcile } = setUp()
    reconcile('a', next)
    expect([scheduler.isBusy('a'), scheduler.countParked()]).toEqual([busy, parked])
    await clock.advance(499)
    expect(scheduler.queued).toBe(0)
    await clock.advance(501)
    expect(scheduler.take()?.reason).toBe(dueAs)

    reconcile('b', next)
    scheduler.add('b', 'resync')
    expect(scheduler.queued).toBe(Number(resynced))
  })

  test.each<[Next, string]>([
    [{ on: 'stale' }, 'stale'],
    [{ ...requeue, afterMs: 0 }, 'requeue'],
  ])('%j queues the key at once, with no timer', (next, reason) => {
    const { scheduler, clock, reconcile } = setUp()
    reconcile('a', next)
    expect([scheduler.take()?.reason, clock.pending()]).toEqual([reason, []])
  })
})

describe('timers', () => {
  test('`add` leaves one running, `wake` ends it, and a dropped result does not bring it back', () => {
    const { scheduler, clock, reconcile } = setUp()
    expect(reconcile('a', retry).timer).toBe('none')
    expect(reconcile('a', retry).timer).toBe('running')
    expect(clock.pending()).toEqual([500])
    scheduler.wake('a', 'event')
    expect(clock.pending()).toEqual([])
    expect(reconcile('a', { on: 'stale' }).timer).toBe('ended')
    expect(reconcile('a', { on: 'change' }).timer).toBe('ended')
    expect(reconcile('a', { on: 'change' }).timer).toBe('none')
  })

  test('a resync that comes during a retry does not cut the next backoff short', async () => {
    const { scheduler, clock, reconcile } = setUp()
    reconcile('a', backoff)
    await clock.advance(500)
    scheduler.take()
    scheduler.add('a', 'resync')
    scheduler.done('a', backoff)
    expect(scheduler.take()).toBeUndefined()
  })

  test('Transient errors in a row are counted until anything else is decided, or the object is deleted', () => {
    const { scheduler, reconcile } = setUp()
    const steps: Next[] = [backoff, backoff, { on: 'stale' }, retry, backoff, backoff]
    expect(steps.map((next) => reconcile('a', next).streak.transients)).toEqual([0, 1, 2, 2, 0, 1])
    scheduler.resetBackoff('a')
    expect(reconcile('a', backoff).streak.transients).toBe(0)
  })
})

describe('a pool', () => {
  function threeParked() {
    const t = setUp()
    for (const key of 'abc') t.reconcile(key, parked)
    return t
  }

  test('is probed in order of arrival, up to the first key that is refused again', async () => {
    const { pools, scheduler, drain } = threeParked()
    pools.wake('quota')
    expect(await drain((key) => (key === 'a' ? { on: 'change' } : parked))).toBe('ab')
    expect(scheduler.countParked()).toBe(2)
  })

  test('keeps the place of a key whose probe met a Transient error, and that key backs off too', async () => {
    const { pools, scheduler, clock, drain } = threeParked()
    pools.wake('quota')
    expect(await drain(() => backoff)).toBe('a')
    expect([scheduler.countParked(), scheduler.isBusy('a')]).toEqual([3, true])
    await clock.advance(500)
    expect(await drain(() => parked)).toBe('a')
    pools.wake('quota')
    expect(await drain(() => ({ on: 'change' }))).toBe('abc')
  })

  test('waits for the next reconcile of a key whose probe was dropped as stale', async () => {
    const { pools, drain } = threeParked()
    const results: Next[] = [{ on: 'stale' }, { on: 'change' }, parked]
    pools.wake('quota')
    expect(await drain(() => results.shift()!)).toBe('aab')
  })

  test('does not take a reconcile that began before there was room for its probe', async () => {
    const { pools, scheduler, drain } = threeParked()
    scheduler.add('a', 'event')
    scheduler.take()
    pools.wake('quota')
    scheduler.done('a', parked)
    expect(await drain(() => ({ on: 'change' }))).toBe('abc')
  })
})

test('whatever happens, no key is out twice, none is forgotten, and stopping leaves no timer', () =>
  holds(
    fc.asyncProperty(
      fc.array(
        fc.tuple(
          fc.constantFrom('add', 'wake', 'take', 'take', 'done', 'done', 'advance', 'room'),
          fc.constantFrom(...'abc'),
          fc.constantFrom<Next>({ on: 'change' }, { on: 'stale' }, retry, requeue, backoff, parked, {
            on: 'pool',
            pool: 'other',
          }),
        ),
        { size: 'large' },
      ),
      fc.boolean(),
      async (steps, stops) => {
        const { scheduler, pools, clock, drain } = setUp()
        const [owed, out] = [new Set<string>(), new Set<string>()]
        for (const [action, key, next] of steps) {
          if (action === 'add' || action === 'wake') {
            scheduler[action](key, 'event')
            owed.add(key)
          } else if (action === 'take') {
            const taken = scheduler.take()?.key
            expect(out).not.toContain(taken)
            if (taken) out.add(taken)
            if (taken) owed.delete(taken)
          } else if (action === 'done' && out.delete(key)) {
            scheduler.done(key, next)
            if (next.on !== 'change') owed.add(key)
          } else if (action === 'advance') await clock.advance(400)
          else if (action === 'room') pools.wake('quota')
        }

        if (stops) scheduler.stop()
        for (const key of out) scheduler.done(key, retry)
        if (!stops) {
          for (let second = 0; second < 4; second++) {
            await clock.advance('1s')
            for (const key of await drain(() => ({ on: 'change' }))) owed.delete(key)
          }
          expect([...owed]).toEqual([])
        }
        await clock.advance(0)
        expect([scheduler.take(), scheduler.countParked(), clock.pending()]).toEqual([undefined, 0, []])
      },
    ),
  ))
