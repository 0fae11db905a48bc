import { describe, expect, test } from 'vitest'
import { Agent, AgentProvider, AgentRun } from 'evenkeel/agents'
import { Namespace } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { agentSpec, conditionsOf, forever, group, providerSpec, runSpec, startAgents } from './support.js'

describe('concurrency limits', () => {
  test('hold in a burst and across a restart, and serve the oldest first', async () => {
    const options = { concurrency: { perAgent: 2 } }
    const { submit, reach, created, restart, quiet, pods, podOf, cancel } = await startAgents({
      script: forever,
      options,
    })
    for (const name of ['a', 'b', 'c', 'd', 'e']) await submit(name)
    const blocked = await reach('e', 'ConcurrencyLimit')
    expect(blocked.status.phase).toBe('Pending')
    expect(conditionsOf(blocked).Blocked).toBe('True/ConcurrencyLimit')
    await podOf('a-job')
    await podOf('b-job')
    await restart()
    await quiet()
    expect(created().sort()).toEqual(['a-job', 'b-job'])

    await cancel('d')
    await reach('d', 'Cancelled')
    await pods.end(await podOf('b-job'))
    expect(conditionsOf(await reach('c', 'Running')).Blocked).toBe('False/NotBlocked')
    await quiet()
    expect(created().slice(2)).toEqual(['c-job'])
    await cancel('a')
    await reach('e', 'Running')
  })

  test('count each namespace and the cluster, and a run that waits for its Agent takes no slot', async () => {
    const options = { concurrency: { perAgent: 1, perNamespace: 2, cluster: 3 } }
    const { client, namespace, submit, reach, agent, restart, created } = await startAgents({
      script: forever,
      options,
    })
    const elsewhere = `${namespace}-b`
    await client.create(Namespace, { metadata: { name: elsewhere } })
    await restart(options, { namespaces: [namespace, elsewhere] })

    await submit('orphan', { agentRef: { name: 'absent' } })
    await reach('orphan', 'MissingAgent')
    for (const name of ['x', 'y', 'z']) {
      await agent({}, name)
      await submit(name, { agentRef: { name } })
      await reach(name, name === 'z' ? `Waiting for room in pool namespace:${namespace}` : 'Running')
    }

    const there = (name) => ({ namespace: elsewhere, name })
    await client.create(AgentProvider, { metadata: there('shell'), spec: providerSpec })
    for (const name of ['p', 'q']) {
      await client.create(Agent, { metadata: there(name), spec: agentSpec })
      await client.create(AgentRun, { metadata: there(name), spec: { ...runSpec, agentRef: { name } } })
      await reach(there(name), name === 'p' ? 'Running' : 'Waiting for room in pool cluster')
    }
    expect(created().sort()).toEqual(['p-job', 'x-job', 'y-job'])
  })

  test("follow an Agent's own limit, as it changes", async () => {
    const { submit, reach, agent, created, quiet, until } = await startAgents({ script: forever })
    await agent({ maxConcurrentRuns: 1 })
    await until(Agent, 'helper', 'Ready')
    for (const name of ['a', 'b', 'c']) await submit(name)
    await reach('c', 'ConcurrencyLimit')
    await agent({ maxConcurrentRuns: 2 })
    await reach('b', 'Running')
    await quiet()
    expect(created()).toEqual(['a-job', 'b-job'])
  })

  test('apply to a template that becomes a run', async () => {
    const options = { concurrency: { perAgent: 1 } }
    const { client, submit, reach, created } = await startAgents({ script: forever, options })
    await submit('busy')
    await submit('pattern', {}, { annotations: { [`${group}/template`]: 'true' } })
    expect((await reach('pattern', 'Template')).metadata.finalizers).toBeUndefined()
    await client.patch(AgentRun, 'pattern', { spec: { parameters: { edited: 'yes' } } })
    await expect.poll(async () => (await client.get(AgentRun, 'pattern')).status.observedGeneration).toBe(2)
    await client.patch(AgentRun, 'pattern', { metadata: { annotations: null } })
    await reach('pattern', 'ConcurrencyLimit')
    await reach('busy', 'Running')
    expect(created()).toEqual(['busy-job'])
    await client.delete(AgentRun, 'busy')
    await reach('pattern', 'Running')
  })
})

describe('an idempotency key', () => {
  const keyed = { idempotencyKey: 'pull request #7' }

  test("is its first run's, for one Agent, until that run is deleted", async () => {
    const { client, submit, reach, agent, restart, pods, podOf, created } = await startAgents({
      script: forever,
    })
    await submit('first', keyed)
    await reach('first', 'Running')
    await restart()
    await submit('second', keyed)
    const second = await reach('second', 'Failed')
    expect(conditionsOf(second).Duplicate).toBe('True/IdempotencyKeyInUse')
    expect(second.status.message).toContain('AgentRun first')

    await agent({}, 'other')
    await submit('unrelated', { ...keyed, agentRef: { name: 'other' } })
    await reach('unrelated', 'Running')
    await pods.end(await podOf('first-job'))
    await reach('first', 'Succeeded')
    await submit('third', keyed)
    await reach('third', 'IdempotencyKeyCompleted')

    await client.delete(AgentRun, 'first')
    await submit('fourth', keyed)
    await reach('fourth', 'Running')
    expect(created()).toEqual(['first-job', 'unrelated-job', 'fourth-job'])
  })

  test('lets one of a burst run, even when their claims cross', async () => {
    const { proxy, submit, runs, created } = await startAgents({ script: forever })
    proxy.holdWatches({ resource: 'configmaps' })
    proxy.inject({ verb: 'apply', resource: 'configmaps' }, faults.lostReply(), { times: 1 })
    await Promise.all(['a', 'b', 'c', 'd', 'e'].map((name) => submit(name, keyed)))
    const reasons = async () => (await runs()).map(({ status }) => status.reason).sort()
    await expect.poll(reasons).toEqual([...Array(4).fill('IdempotencyKeyInUse'), 'Running'])
    expect(created()).toHaveLength(1)
  })

  test.each([
    ['is invalid', { workload: { resources: { limits: { cpu: 'two' } } } }],
    [
      'is refused by the server',
      { runtime: { type: 'job', config: { tolerations: [{ operator: 'Perhaps' }] } } },
    ],
  ])('is not kept by a run that %s', async (_, fault) => {
    const { submit, reach } = await startAgents()
    await submit('wrong', { ...keyed, ...fault })
    await submit('corrected', keyed)
    await reach('wrong', 'Failed')
    await reach('corrected', 'Succeeded')
  })

  test('goes to the first of several runs, though a later one gets there first', async () => {
    const { proxy, submit, reach } = await startAgents({ script: forever })
    const slow = proxy.hold({ verb: 'patch', name: 'z-first' })
    for (const name of ['z-first', 'b', 'a']) await submit(name, keyed)
    for (const name of ['a', 'b']) await reach(name, 'IdempotencyKeyInUse')
    slow.remove()
    await reach('z-first', 'Running')
    for (const name of ['a', 'b']) await reach(name, 'Failed')
  })

  test('goes to the first of those that were queued, across a restart', async () => {
    const { client, submit, reach, restart } = await startAgents({
      options: { concurrency: { perAgent: 0 } },
    })
    for (const name of ['z-first', 'b', 'a']) await submit(name, keyed)
    for (const name of ['z-first', 'b', 'a']) await reach(name, 'ConcurrencyLimit')
    await client.patch(AgentRun, 'z-first', { metadata: { labels: { touched: 'last' } } })
    await restart({ concurrency: { perAgent: 1 } })
    await reach('z-first', 'Succeeded')
    for (const name of ['a', 'b']) await reach(name, 'Failed')
  })
})
