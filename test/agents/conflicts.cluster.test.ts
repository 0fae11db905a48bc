import { describe, expect, onTestFinished, test } from 'vitest'
import { AgentRun, createAgentControllers } from 'evenkeel/agents'
import { Job } from 'evenkeel/kinds'
import { systemClock } from 'evenkeel/observe'
import { faults, startRival } from 'evenkeel/testing'
import { metric, startScene } from '../support/scene.js'
import { finalizer, forever, group, runSpec, startAgents } from './support.js'

const toRuns = (request) => request.resource === 'agentruns'
const writesOf = {
  status: (request) => toRuns(request) && request.verb === 'apply' && request.subresource === 'status',
  finalizer: (request) =>
    toRuns(request) && request.verb === 'patch' && 'finalizers' in request.body.metadata,
  patch: (request) => toRuns(request) && request.verb === 'patch' && 'labels' in request.body.metadata,
}

function rival(kind, { kubeconfig, namespace }, options) {
  const started = startRival(kind, { kubeconfig, namespace, ...options })
  onTestFinished(() => started.stop())
  return started
}

const relabel = (_, write) => ({ metadata: { labels: { touched: String(write) } } })

describe('conflict retries', () => {
  test.each([0, 1, 3])(
    'with the setting %i, each kind of write is sent once more than that',
    async (retries) => {
      const { client, namespace, proxy, clock, logs, start, quiet, until } = await startScene()
      const env = {
        JANGAR_CONTROLLER_CONFLICT_RETRY_ATTEMPTS: String(retries),
        JANGAR_CONTROLLER_CONFLICT_RETRY_BASE_MS: '40',
      }
      const manager = await start(createAgentControllers({ env }))

      for (const [operation, match] of Object.entries(writesOf)) {
        proxy.clearRequests()
        logs.length = 0
        const rule = proxy.inject(match, faults.conflict())
        const warnings = () => logs.filter(({ level }) => level === 'warn')
        await client.create(AgentRun, { metadata: { name: operation }, spec: runSpec })
        await expect
          .poll(() => (warnings().length > 0 ? true : void clock.skip('retry')), { interval: 5 })
          .toBe(true)
        await quiet()

        expect(rule.hits).toBe(retries + 1)
        expect(proxy.count({ verb: 'get', resource: 'agentruns' })).toBe(retries)
        expect(proxy.requests(match).every(({ body }) => body.metadata.resourceVersion)).toBe(true)
        expect(warnings()).toMatchObject([
          {
            object: `${namespace}/${operation}`,
            operation,
            tries: retries + 1,
            reason: 'Conflict',
            code: 409,
          },
        ])
        const waits = logs.flatMap(({ waitMs }) => waitMs ?? [])
        expect(waits.map((ms, k) => ms >= 20 * 2 ** k && ms <= 40 * 2 ** k)).toEqual(
          Array(retries).fill(true),
        )
        expect(await metric(manager, 'evenkeel_conflict_retries_exhausted_total', { operation })).toBe(1)
        expect((await client.get(AgentRun, operation)).status).toEqual({ observedGeneration: -1 })

        expect(clock.pending('retry')).toHaveLength(1)
        rule.remove()
        clock.skip('retry')
        await until(AgentRun, operation, 'MissingAgent')
      }
    },
  )

  test('neither drops nor restores the finalizers of others as it removes its own', async () => {
    const { client, proxy, submit, reach } = await startAgents({ define: false })
    await submit('shared')
    await reach('shared', 'MissingAgent')
    await client.patch(AgentRun, 'shared', {
      metadata: { finalizers: [finalizer, 'example.com/a', 'example.com/b'] },
    })
    const dropOne = () =>
      client.patch(AgentRun, 'shared', { metadata: { finalizers: [finalizer, 'example.com/b'] } })
    proxy.inject(writesOf.finalizer, faults.before(dropOne), { times: 1 })
    await client.delete(AgentRun, 'shared')
    await expect
      .poll(async () => (await client.get(AgentRun, 'shared')).metadata.finalizers)
      .toEqual(['example.com/b'])
    expect(proxy.count({ resource: 'agentruns', code: 409 })).toBe(1)
  })

  test(
    '200 runs converge under rival label, finalizer and status writers',
    { timeout: 600_000 },
    async () => {
      const options = { concurrency: { perAgent: 200, perNamespace: 200, cluster: 200 } }
      const agents = await startAgents({ options })
      const { client, proxy, submit, runs, created, pods, restart } = agents
      await restart(options, { clock: systemClock })

      // Rivals that go round 200 runs seldom strike between a read and its write, so these strike just there too.
      const held = new Map()
      const addFinalizer = ({ metadata }, write) => ({
        metadata: { finalizers: [...(metadata.finalizers ?? []), `example.com/rival-${write}`] },
      })
      const audit = ({ status }, write) => ({
        status: {
          conditions: [
            ...(status.conditions ?? []).filter(({ type }) => type !== 'Audited'),
            { type: 'Audited', status: 'True', message: String(write) },
          ],
        },
      })
      let strikes = 0
      async function strike({ name }) {
        const write = ++strikes
        const change = [relabel, addFinalizer, audit][write % 3]
        const run = await client.get(AgentRun, name)
        const patch = change(run, `struck-${write}`)
        const guarded = {
          ...patch,
          metadata: { ...patch.metadata, resourceVersion: run.metadata.resourceVersion },
        }
        const after = await client
          .patch(AgentRun, name, guarded, change === audit ? { subresource: 'status' } : {})
          .catch(() => undefined)
        if (after) held.set(name, after)
      }
      proxy.inject({ verb: 'write', resource: 'agentruns' }, faults.before(strike), { share: 0.25 })
      const rivals = [
        rival(AgentRun, agents, { change: relabel, every: 100 }),
        rival(AgentRun, agents, { change: addFinalizer, every: 100 }),
        rival(AgentRun, agents, { change: audit, every: 100, subresource: 'status' }),
      ]

      const names = Array.from({ length: 200 }, (_, index) => `run-${index}`)
      for (const name of names) await submit(name, {}, { finalizers: ['example.com/first'] })
      const unfinished = async () =>
        (await runs()).filter(({ status }) => status.phase !== 'Succeeded').length
      await expect.poll(unfinished, { timeout: 500_000, interval: 2000 }).toBe(0)
      await Promise.all(rivals.map((each) => each.stop()))

      expect(created().sort()).toEqual(names.map((name) => `${name}-job`).sort())
      expect(pods.started).toHaveLength(200)
      const finished = await runs()
      const added = finished
        .flatMap(({ metadata }) => metadata.finalizers)
        .filter((name) => /rival-\d/.test(name))
      expect(added).toHaveLength(rivals[1].writes)
      const audited = (run) => run?.status.conditions?.some(({ type }) => type === 'Audited')
      for (const run of finished) {
        const { name, finalizers, labels } = run.metadata
        const theirs = held.get(name)
        expect(finalizers).toEqual(
          expect.arrayContaining([finalizer, 'example.com/first', ...(theirs?.metadata.finalizers ?? [])]),
        )
        expect(Object.keys(labels)).toEqual(
          expect.arrayContaining([`${group}/agent`, ...Object.keys(theirs?.metadata.labels ?? {})]),
        )
        if (audited(theirs)) expect(audited(run)).toBe(true)
      }
      for (const match of Object.values(writesOf))
        expect(proxy.requests(match).filter(({ serverCode }) => serverCode === 409).length).toBeGreaterThan(
          10,
        )
    },
  )
})

describe('failures reported in other controllers', () => {
  test('a 409 on the first status write after the create leaves one Job, and a Running run', async () => {
    const options = { conflictRetry: { retries: 0 } }
    const { proxy, submit, reach, created } = await startAgents({ script: forever, options })
    const rule = proxy.inject(
      (request) => writesOf.status(request) && created().length > 0,
      faults.conflict(),
      { times: 1 },
    )
    await submit('one')
    await reach('one', 'Running')
    expect([rule.hits, proxy.count({ verb: 'create', resource: 'jobs' })]).toEqual([1, 1])
  })

  test('a stale Running copy of a Succeeded run whose Job is gone changes nothing', async () => {
    const { client, proxy, submit, reach, pods, podOf, quiet, start, kubeconfig, manager } =
      await startAgents({ script: forever })
    await submit('one')
    await reach('one', 'Job one-job is running')
    await quiet()

    // This manager hears nothing while another finishes the run, and then hears of the Job's deletion first.
    proxy.holdWatches({ resource: 'agentruns' })
    proxy.holdWatches({ resource: 'pods' })
    const jobEvents = proxy.holdWatches({ resource: 'jobs' })
    const other = await start(createAgentControllers({ env: {} }), { kubeconfig })
    await pods.end(await podOf('one-job'))
    const { status } = await reach('one', 'Succeeded')
    await other.stop()
    await client.delete(Job, 'one-job')
    proxy.clearRequests()
    jobEvents.remove()

    await expect.poll(() => proxy.count({ subresource: 'status', code: 409 })).toBeGreaterThan(0)
    await expect.poll(() => manager.activity().running).toBe(0)
    await quiet()
    expect((await client.get(AgentRun, 'one')).status).toEqual(status)
    expect(proxy.count({ verb: 'create', resource: 'jobs' })).toBe(0)
  })

  test('six runs at once get one Job each, though the Job watch lags and labels are being edited', async () => {
    const agents = await startAgents({ options: { concurrency: { perAgent: 6 } } })
    const { proxy, submit, reach } = agents
    proxy.delayWatches('700ms', { resource: 'jobs' })
    rival(AgentRun, agents, { change: relabel })
    const names = ['a', 'b', 'c', 'd', 'e', 'f']
    await Promise.all(names.map((name) => submit(name)))
    for (const name of names)
      expect((await reach(name, 'Succeeded')).status.runtimeRef.name).toBe(`${name}-job`)
    expect(proxy.count({ verb: 'create', resource: 'jobs' })).toBe(6)
  })
})
