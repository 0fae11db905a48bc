import { AgentRun } from 'evenkeel/agents'
import { systemClock } from 'evenkeel/observe'
import { faults } from 'evenkeel/testing'
import { expect, test } from 'vitest'
import { exhaustive } from '../support/tier.js'
import { relabel, rival, writesOf } from './rivals.js'
import { finalizer, group, startAgents } from './support.js'

const count = exhaustive ? 200 : 20

test(`${count} runs converge under rival label, finalizer and status writers`, async () => {
  const options = { concurrency: { perAgent: count, perNamespace: count, cluster: count } }
  const agents = await startAgents({ options })
  const { client, proxy, submit, runs, created, pods, restart } = agents
  await restart(options, { clock: systemClock })

  // Rivals that go round many runs seldom strike between a read and its write, so these strike just there too.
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
  async function strike(request) {
    const { name } = request
    const write = ++strikes
    // Only another finalizer can refuse the write of ours.
    const change = writesOf.finalizer(request) ? addFinalizer : [relabel, addFinalizer, audit][write % 3]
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
  for (const match of Object.values(writesOf)) {
    let seen = 0
    proxy.inject((request) => match(request) && seen++ % 4 === 0, faults.before(strike))
  }
  const rivals = [
    rival(AgentRun, agents, { change: relabel, every: 100 }),
    rival(AgentRun, agents, { change: addFinalizer, every: 100 }),
    rival(AgentRun, agents, { change: audit, every: 100, subresource: 'status' }),
  ]

  const names = Array.from({ length: count }, (_, index) => `run-${index}`)
  for (const name of names) await submit(name, {}, { finalizers: ['example.com/first'] })
  const unfinished = async () => (await runs()).filter(({ status }) => status.phase !== 'Succeeded').length
  await expect.poll(unfinished, { timeout: 500_000, interval: 2000 }).toBe(0)
  await Promise.all(rivals.map((each) => each.stop()))

  expect(created().sort()).toEqual(names.map((name) => `${name}-job`).sort())
  expect(pods.started).toHaveLength(count)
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
  for (const match of Object.values(writesOf)) {
    const refusal = match === writesOf.finalizer ? 422 : 409
    const refused = proxy.requests(match).filter(({ serverCode }) => serverCode === refusal)
    expect(refused.length).toBeGreaterThan(count / 20)
  }
})
