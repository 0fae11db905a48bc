// The election's rules, against the real API server and on a clock that moves only when told to.
import { describe, expect, onTestFinished, test } from 'vitest'
import { createClient, defineController } from 'evenkeel'
import { ConfigMap, Lease } from 'evenkeel/kinds'
import { createLogger, ManualClock } from 'evenkeel/observe'
import { faults } from 'evenkeel/testing'
import { LeaderElector } from '../../../src/runtime/leader/elector.js'
import { electionSettings } from '../../../src/runtime/leader/options.js'
import { metric, startScene } from '../../support/scene.js'

const name = 'election'
const microTime = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/

/** A record as client-go's LeaseLock writes it. */
const goRecord = (fields = {}) => ({
  holderIdentity: 'go-7d9f_3b1c',
  leaseDurationSeconds: 15,
  acquireTime: '2001-01-01T00:00:00.000000Z',
  renewTime: '2001-01-01T00:00:02.123456Z',
  leaseTransitions: 4,
  ...fields,
})

/** Time can pass on it while no timer fires, as in a process that is frozen. */
class FreezableClock extends ManualClock {
  frozenMs = 0
  override monotonic() {
    return super.monotonic() + this.frozenMs
  }
}

async function startElection() {
  const scene = await startScene()
  const { proxy, namespace } = scene
  const log = createLogger({ format: 'json', write: (line) => scene.logs.push(JSON.parse(line)) })

  function join(identity: string, options = {}) {
    const clock = new FreezableClock()
    // Requests keep real time, so that the only timer on `clock` is the election's own wait.
    const client = createClient({ kubeconfig: proxy.kubeconfig, namespace })
    const leadership = new LeaderElector(
      electionSettings({ identity, ...options }, { name: () => name, namespace, id: () => 'id' }),
      {
        controllers: [],
        namespaces: [],
        client,
        clock,
        log,
        random: () => 0,
      },
    )
    const shutdown = new AbortController()
    const settled = () =>
      expect.poll(() => clock.pending().length > 0 || replica.ended, { interval: 5 }).toBe(true)
    const replica = {
      ...{ clock, leadership, settled },
      ended: false,
      /** Moves time on, and lets the requests that fall due on the way finish. */
      async pass(ms: number) {
        for (await settled(); ms > 0; await settled()) {
          const step = Math.min(ms, ...clock.pending())
          await clock.advance(step)
          ms -= step
        }
      },
      async stop() {
        shutdown.abort()
        await running
        const released = leadership.release()
        const skipping = setInterval(() => clock.skip('retry'), 5)
        await released.finally(() => clearInterval(skipping))
      },
    }
    const running = leadership
      .acquire(shutdown.signal)
      .then(() => leadership.hold(shutdown.signal))
      .catch((error) => shutdown.signal.aborted || Promise.reject(error))
      .finally(() => (replica.ended = true))
    onTestFinished(() => (shutdown.abort(), client.close()))
    return replica
  }

  return {
    ...scene,
    join,
    async lead(identity = 'a') {
      const replica = join(identity)
      await replica.settled()
      expect(replica.leadership.leading).toBe(true)
      proxy.clearRequests()
      return replica
    },
    record: async () => (await scene.client.get(Lease, name))?.spec,
    store: (spec: object) => scene.client.apply(Lease, { metadata: { name }, spec }, { force: true }),
    sent: () => proxy.requests({ verb: ['get', 'write'] }).map(({ verb }) => verb),
  }
}

describe('a leader', () => {
  test("writes client-go's record, and renews it with one request each period", async () => {
    const election = await startElection()
    const leader = await election.lead()
    const first = await election.record()
    expect(first).toEqual({
      holderIdentity: 'a',
      leaseDurationSeconds: 15,
      acquireTime: expect.stringMatching(microTime),
      renewTime: first.acquireTime,
      leaseTransitions: 0,
    })

    await leader.pass(20_000)
    const later = await election.record()
    expect(later).toEqual({ ...first, renewTime: expect.stringMatching(microTime) })
    expect(Date.parse(later.renewTime) - Date.parse(first.renewTime)).toBe(20_000)
    expect(election.sent()).toEqual(Array(10).fill('update'))
    expect(leader.leadership.leading).toBe(true)
  })

  test('leads through failed renewals until exactly the deadline', async () => {
    const election = await startElection()
    const leader = await election.lead()
    const outage = election.proxy.inject({}, faults.unavailable())
    await leader.pass(7000)
    outage.remove()
    await leader.pass(1000)

    election.proxy.inject({}, faults.lostRequest())
    await leader.pass(9999)
    expect([leader.leadership.leading, leader.ended]).toEqual([true, false])
    await leader.pass(1)
    expect([leader.leadership.leading, leader.ended]).toEqual([false, true])
  })

  test('counts the deadline from when it sent a renewal, however late the reply', async () => {
    const election = await startElection()
    const leader = await election.lead()
    const slowReply = faults.after(() => void (leader.clock.frozenMs += 4000))
    election.proxy.inject({ verb: 'update' }, slowReply, { times: 1 })
    await leader.pass(2000)
    leader.clock.frozenMs += 5999
    expect(leader.leadership.leading).toBe(true)
    leader.clock.frozenMs += 1
    expect(leader.leadership.leading).toBe(false)
  })

  test('knows that it has lost the moment it thaws, and never renews', async () => {
    const election = await startElection()
    const leader = await election.lead()
    leader.clock.frozenMs = 10_000
    expect(leader.leadership.leading).toBe(false)
    await leader.pass(2000)
    expect([leader.ended, election.sent()]).toEqual([true, []])
  })

  test('does not renew if it was frozen between reading and writing', async () => {
    const election = await startElection()
    const leader = await election.lead()
    election.proxy.inject({ verb: 'update' }, faults.conflict(), { times: 1 })
    election.proxy.inject(
      { verb: 'get' },
      faults.after(() => void (leader.clock.frozenMs = 60_000)),
    )
    await leader.pass(2000)
    expect([leader.ended, election.sent()]).toEqual([true, ['update', 'get']])
  })

  test.each([
    ['a lost reply', (e) => e.proxy.inject({ verb: 'update' }, faults.lostReply(), { times: 1 })],
    ['a new label', (e) => e.client.patch(Lease, name, { metadata: { labels: { team: 'web' } } })],
    ['the deletion of the Lease', (e) => e.client.delete(Lease, name)],
  ])('renews on time after %s', async (_, disturb) => {
    const election = await startElection()
    const leader = await election.lead()
    await disturb(election)
    await leader.pass(2000)
    expect(await election.record()).toMatchObject({ holderIdentity: 'a', leaseTransitions: 0 })
    leader.clock.frozenMs = 9999
    expect(leader.leadership.leading).toBe(true)
  })

  test.each(['go-7d9f_3b1c', ''])(
    'steps down at its next renewal when the holder is "%s"',
    async (holder) => {
      const election = await startElection()
      const leader = await election.lead()
      const record = goRecord({ holderIdentity: holder })
      await election.store(record)
      await leader.pass(2000)
      expect([leader.leadership.leading, leader.ended]).toEqual([false, true])
      await leader.stop()
      expect(await election.record()).toEqual(record)
    },
  )
})

describe('a standby', () => {
  test.each([
    ['long past', '2001-01-01T00:00:02.123456Z'],
    ['far ahead', '2101-01-01T00:00:00.000001Z'],
  ])("waits out the holder's duration on its own clock, with a renewTime %s", async (_, renewTime) => {
    const election = await startElection()
    await election.store(goRecord({ renewTime, leaseDurationSeconds: 21 }))
    const standby = election.join('b')
    await standby.pass(20_999)
    expect(election.proxy.count({ verb: 'write' })).toBe(0)
    await standby.pass(1)
    expect(standby.leadership.leading).toBe(true)
    const record = await election.record()
    expect(record).toMatchObject({ holderIdentity: 'b', leaseDurationSeconds: 15, leaseTransitions: 5 })
    expect(record.acquireTime).toBe(record.renewTime)
  })

  test('stays out while the holder renews', async () => {
    const election = await startElection()
    await election.store(goRecord())
    const standby = election.join('b')
    for (const minute of [1, 2, 3]) {
      await standby.pass(12_000)
      await election.store(goRecord({ renewTime: `2001-01-01T00:0${minute}:00.000000Z` }))
    }
    await standby.pass(12_000)
    await standby.stop()
    expect(election.proxy.count({ verb: 'write' })).toBe(0)
  })

  test('loses to a renewal that lands between its read and its write', async () => {
    const election = await startElection()
    await election.store(goRecord())
    const renewed = goRecord({ renewTime: '2001-01-01T00:01:00.000000Z' })
    election.proxy.inject(
      { verb: 'update' },
      faults.before(() => election.store(renewed)),
    )
    const standby = election.join('b')
    await standby.pass(29_000)
    expect(election.proxy.requests({ verb: 'write' }).map(({ code }) => code)).toEqual([409])
    expect([standby.leadership.leading, await election.record()]).toEqual([false, renewed])
    expect(election.logs.filter(({ level }) => level === 'warn')).toEqual([])
  })

  test('does not take a deleted Lease while its holder may still work', async () => {
    const election = await startElection()
    await election.store(goRecord())
    const standby = election.join('b')
    await standby.settled()
    await election.client.delete(Lease, name)
    await standby.pass(14_999)
    expect(await election.record()).toBeUndefined()
    await standby.pass(1)
    expect(standby.leadership.leading).toBe(true)
  })

  test('takes a Lease that client-go released, with no time passing', async () => {
    const election = await startElection()
    await election.store(goRecord())
    const standby = election.join('b')
    await standby.settled()
    await election.store(goRecord({ holderIdentity: '', leaseDurationSeconds: 1 }))
    await expect.poll(() => standby.leadership.leading).toBe(true)
    expect(await election.record()).toMatchObject({ holderIdentity: 'b', leaseTransitions: 5 })
  })

  test('finds a release at its next look if it may not watch', async () => {
    const election = await startElection()
    const leader = await election.lead()
    election.proxy.inject({ verb: ['list', 'watch'] }, faults.forbidden())
    const standby = election.join('b')
    await standby.settled()
    await leader.stop()
    await standby.pass(2000)
    expect(standby.leadership.leading).toBe(true)
  })

  test.each([
    ['does not exist', undefined],
    ['is empty', {}],
  ])('is the only winner of five that race for a Lease that %s', async (_, spec) => {
    const election = await startElection()
    if (spec) await election.store(spec)
    const gate = election.proxy.hold({ verb: 'write' })
    const replicas = [...'abcde'].map((identity) => election.join(identity))
    await expect.poll(() => gate.hits).toBe(5)
    gate.remove()
    await Promise.all(replicas.map((replica) => replica.settled()))
    const leaders = [...'abcde'].filter((_, index) => replicas[index].leadership.leading)
    expect(leaders).toEqual([(await election.record()).holderIdentity])
  })

  test('says why it cannot take the Lease', async () => {
    const election = await startElection()
    await election.join('b', { namespace: 'no-such-namespace' }).settled()
    const error = expect.stringContaining('"no-such-namespace" not found')
    expect(election.logs.at(-1)).toMatchObject({ level: 'warn', error })
  })
})

describe('a release', () => {
  const vacant = { holderIdentity: '', leaseDurationSeconds: 1, leaseTransitions: 0 }

  test('gets past a renewal that was still on its way', async () => {
    const election = await startElection()
    const leader = await election.lead()
    const lateRenewal = () => election.store({ renewTime: goRecord().renewTime })
    election.proxy.inject({ verb: 'update' }, faults.before(lateRenewal), { times: 1 })
    await leader.stop()
    expect(election.proxy.count({ code: 409 })).toBe(1)
    expect([leader.leadership.leading, await election.record()]).toMatchObject([false, vacant])
  })

  test('gives back a Lease that was won without the reply arriving', async () => {
    const election = await startElection()
    election.proxy.inject({ verb: 'create' }, faults.lostReply())
    const replica = election.join('a')
    await replica.settled()
    expect(replica.leadership.leading).toBe(false)
    await replica.stop()
    expect(await election.record()).toMatchObject(vacant)
  })

  test('that fails leaves the Lease to expire, and says so', async () => {
    const election = await startElection()
    const leader = await election.lead()
    election.proxy.inject({}, faults.unavailable())
    await leader.stop()
    expect((await election.record()).holderIdentity).toBe('a')
    expect(election.logs.at(-1).msg).toContain('it will expire instead')
  })
})

test('a manager that thaws past its deadline sends no write, though no timer has told it yet', async () => {
  const { client, namespace, ...scene } = await startScene()
  const connectionClock = new FreezableClock()
  const outcomes = []
  const controller = defineController(ConfigMap, {
    selector: { watched: 'yes' },
    async reconcile(configMap, ctx) {
      for (const frozenMs of [9999, 10_000]) {
        connectionClock.frozenMs = frozenMs
        const write = ctx.patch(ConfigMap, configMap, { data: { frozenMs: String(frozenMs) } })
        outcomes.push(await write.then(() => 'sent', String))
      }
      await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))
      outcomes.push('aborted')
    },
  })
  const manager = await scene.start(controller, { leaderElection: { name, namespace }, connectionClock })
  await client.create(ConfigMap, { metadata: { name: 'target', labels: { watched: 'yes' } } })
  await expect.poll(() => outcomes).toEqual(['sent', expect.stringContaining('no longer holds the lease')])
  expect(await metric(manager, 'leader_election_master_status', { name })).toBe(1)

  await connectionClock.advance('2s')
  await expect(manager.stopped).rejects.toThrow('Lost the lease')
  expect(outcomes.at(-1)).toBe('aborted')
  expect(await metric(manager, 'leader_election_master_status', { name })).toBe(0)
  expect(scene.writes()).toEqual([`create leases ${name}`, 'patch configmaps target'])
})

test.each([
  [{ leaseDuration: '10s' }, 'lease duration > renew deadline'],
  [{ retryPeriod: '9s' }, '1.2 × retry period'],
  [{ retryPeriod: 0 }, 'retry period > 0'],
  [{ renewDeadline: 'soon' }, 'The renew deadline'],
  [{ name: 'My_Lease' }, 'cannot name a Lease'],
  [{ name: 'a..b' }, 'cannot name a Lease'],
  [{ namespace: '' }, 'cannot name a namespace'],
  [{ shards: 0 }, 'a whole number from 1 to 64'],
  [{ shards: 2.5 }, 'a whole number from 1 to 64'],
  [{ shards: 65 }, 'a whole number from 1 to 64'],
  [{ leaseSeconds: 30 }, 'no option "leaseSeconds"'],
])('%j is refused', (options, problem) => {
  expect(() => electionSettings(options, { name: () => name, namespace: 'default', id: () => 'id' })).toThrow(
    problem,
  )
})
