import { describe, expect, test } from 'vitest'
import { AgentRun, createAgentControllers } from 'evenkeel/agents'
import { Job } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { metric, startScene } from '../support/scene.js'
import { relabel, rival, writesOf } from './rivals.js'
import { finalizer, forever, runSpec, startAgents } from './support.js'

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
        const isGuarded = ({ body }) => body.metadata?.resourceVersion ?? body.some(({ op }) => op === 'test')
        expect(proxy.requests(match).every(isGuarded)).toBe(true)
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
      metadata: { finalizers: ['example.com/a', finalizer, 'example.com/b'] },
    })
    const dropOne = () =>
      client.patch(AgentRun, 'shared', { metadata: { finalizers: [finalizer, 'example.com/b'] } })
    proxy.inject(writesOf.finalizer, faults.before(dropOne), { times: 1 })
    await client.delete(AgentRun, 'shared')
    await expect
      .poll(async () => (await client.get(AgentRun, 'shared')).metadata.finalizers)
      .toEqual(['example.com/b'])
    expect(proxy.count({ resource: 'agentruns', code: 422 })).toBe(1)
  })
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
