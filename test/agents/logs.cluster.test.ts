import { describe, expect, test } from 'vitest'
import { AgentRun, readRunLogs } from 'evenkeel/agents'
import { ConfigMap, ControllerRevision, Event, Job, Pod, ResourceQuota, Secret } from 'evenkeel/kinds'
import { releaseOverduePods } from '../../src/agents/commands/release-pods.js'
import { forever, startAgents, workflow } from './support.js'

const [old, fresh] = ['old-7d1c40aa', 'new-93be51ff']
const vault = (value) => ({ metadata: { name: 'vault' }, data: { KEY: btoa(value) } })
const inVariables = { secrets: ['vault'] }
const mounted = {
  workload: { volumes: [{ type: 'secret', name: 'v', mountPath: '/v', secretName: 'vault' }] },
}
const talkative = { log: `using ${old}\n`, message: JSON.stringify({ error: old, outputs: { a: old } }) }

async function start(options) {
  const agents = await startAgents({ script: forever, ...options })
  const { client, namespace } = agents
  await agents.agent({ security: { allowedSecrets: ['vault'] } })
  await client.apply(Secret, vault(old))
  await agents.quiet()
  return {
    ...agents,
    async running(spec) {
      await agents.submit('one', spec)
      await agents.reach('one', 'Running')
      await expect.poll(async () => (await client.get(AgentRun, 'one')).status.message).toMatch(/is running$/)
      return agents.pods.started[0]
    },
    async logs(name = 'one') {
      const events = []
      for await (const event of readRunLogs(client, name)) events.push(event)
      const texts = (wanted) => events.filter(({ type }) => type === wanted).map(({ text }) => text)
      return { lines: texts('line'), notices: texts('notice').join('\n') }
    },
    async removePods() {
      for (const pod of agents.pods.started) await client.delete(Pod, pod)
      await expect.poll(() => client.list(Pod, { namespace })).toEqual([])
    },
    async stored() {
      const kinds = [AgentRun, ConfigMap, ControllerRevision, Event, Job]
      return JSON.stringify(await Promise.all(kinds.map((kind) => client.list(kind, { namespace }))))
    },
  }
}

describe.each([
  ['rotated', (client) => client.apply(Secret, vault(fresh)), 'has changed'],
  ['deleted', (client) => client.delete(Secret, 'vault'), 'has been deleted'],
])('a Secret that is %s during a run', (_, change, why) => {
  test.each([
    ['is masked from memory', inVariables, false, ['using ***']],
    ['withholds the log after a crash', inVariables, true, []],
    ['withholds the log if it is mounted', mounted, false, []],
  ])('%s', async (_, spec, crashes, lines) => {
    const { client, running, restart, pods, reach, logs, stored } = await start()
    const pod = await running(spec)
    await change(client)
    if (crashes) await restart()
    await pods.end(pod, talkative)
    const { status } = await reach('one', 'Succeeded')
    expect(status.outputs).toEqual(lines.length > 0 ? { a: '***' } : undefined)
    expect(await logs()).toEqual({ lines, notices: expect.stringContaining(`Secret vault ${why}`) })
    expect(await stored()).not.toContain(old)
  })
})

test('a crash leaves the log masked if its Secret has not changed', async () => {
  const { running, restart, pods, reach, logs, removePods } = await start()
  const pod = await running(mounted)
  await restart()
  await pods.end(pod, talkative)
  await reach('one', 'Succeeded')
  expect(await logs()).toEqual({ lines: ['using ***'], notices: '' })
  await removePods()
  expect(await logs()).toEqual({ lines: ['using ***'], notices: '' })
})

test('git credentials that are rotated withhold nothing, since the agent never had them', async () => {
  const { client, running, restart, pods, reach, logs } = await start()
  const git = { url: 'https://git.example.com/shop.git', ref: 'main', credentialsSecret: 'vault' }
  const pod = await running({ workspace: { git } })
  await client.apply(Secret, vault(fresh))
  await restart()
  await pods.end(pod, { log: 'words\n', message: '{"outputs":{"a":"b"}}' })
  expect((await reach('one', 'Succeeded')).status.outputs).toEqual({ a: 'b' })
  expect(await logs()).toEqual({ lines: ['words'], notices: '' })
})

test('a step whose outputs cannot be masked is tried again', async () => {
  const { client, running, pods, podOf, reach } = await start()
  const pod = await running({ ...mounted, ...workflow({ name: 'a', retries: 1 }) })
  await client.apply(Secret, vault(fresh))
  await pods.end(pod, talkative)
  await pods.end(await podOf('one-step-1-attempt-2'), { message: `{"outputs":{"a":"${fresh}!"}}` })
  expect((await reach('one', 'Succeeded')).status.workflow.steps[0].outputs).toEqual({ a: '***!' })
})

test('the whole log is given while its pod exists, then its end, and then that of release 0.2.0', async () => {
  const lines = Array.from({ length: 100 }, (_, at) => `line ${100 + at}`)
  const script = () => ({ log: `${lines.join('\n')}\n` })
  const { client, namespace, submit, reach, logs, removePods } = await start({
    script,
    options: { logTailBytes: 20 },
  })
  await submit('one')
  const { apiVersion, kind, metadata } = await reach('one', 'Succeeded')
  expect(await logs()).toEqual({ lines, notices: '' })
  await removePods()
  expect(await logs()).toEqual({
    lines: lines.slice(-2),
    notices: 'Earlier output was not kept: 98 of 100 lines, 882 bytes.',
  })
  for (const each of await client.list(ControllerRevision, { namespace }))
    await client.delete(ControllerRevision, each)
  expect((await logs()).notices).toContain('lost with its pod')
  const ownerReferences = [{ apiVersion, kind, name: 'one', uid: metadata.uid }]
  await client.create(ConfigMap, {
    metadata: { name: 'one-log', ownerReferences },
    data: { log: 'stored\n' },
  })
  expect((await logs()).lines).toEqual(['stored'])
})

test('finished runs leave a quota of ConfigMaps free, and a run that waits names the limit', async () => {
  const { client, namespace, submit, reach, pods, podOf } = await start()
  const names = async () => (await client.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name)
  const others = await names()
  const limit = others.length + 2
  await client.create(ResourceQuota, { metadata: { name: 'q' }, spec: { hard: { configmaps: `${limit}` } } })
  await expect.poll(async () => (await client.get(ResourceQuota, 'q')).status.used).toBeDefined()
  await submit('a', { idempotencyKey: 'once' })
  await reach('a', 'Running')
  await submit('b')
  expect((await reach('b', 'QuotaExceeded')).status.message).toMatch(
    new RegExp(`full at configmaps=${limit}$`),
  )
  await pods.end(await podOf('a-job'), { log: 'a\n' })
  await reach('b', 'Running')
  await submit('c')
  await reach('c', 'Running')
  for (const name of ['b', 'c']) {
    await pods.end(await podOf(`${name}-job`), { log: 'words\n' })
    await reach(name, 'Succeeded')
    await client.delete(Job, `${name}-job`)
  }
  await expect.poll(names).toEqual(others)
  await submit('again', { idempotencyKey: 'once' })
  await reach('again', 'IdempotencyKeyCompleted')
})

test('reported failures and exit codes share the retryLimit of a job run', async () => {
  const reported = { message: '{"status":"failed"}', log: 'try\n' }
  const outcomes = [reported, { exitCode: 1, log: 'try\n' }, reported, reported]
  const { agent, quiet, submit, reach, created, logs } = await start({ script: () => outcomes.shift() })
  await agent({ defaults: { systemPrompt: 'x', retryLimit: 3 } })
  await quiet()
  await submit('one')
  expect((await reach('one', 'Failed')).status).toMatchObject({ reason: 'RunnerFailed', retries: 2 })
  expect(created()).toEqual(['one-job', 'one-job-2', 'one-job-3'])
  expect((await logs()).lines).toHaveLength(4)
})

test('a pod that waits for a controller that is down is released after 5 minutes, and is no success', async () => {
  const { client, namespace, running, manager, restart, pods, reach, untilGone } = await start()
  const pod = await running()
  await manager.abort()
  await pods.end(pod)
  await expect.poll(async () => (await client.get(Job, 'one-job')).status.succeeded).toBe(1)
  const releasedAfter = (minutes) => releaseOverduePods(client, namespace, Date.now() + minutes * 60_000)
  expect(await releasedAfter(60)).toEqual([])
  await client.delete(Pod, pod)
  expect(await releasedAfter(1)).toEqual([])
  expect(await releasedAfter(6)).toHaveLength(1)
  await untilGone(Pod, pod.metadata.name)
  await restart()
  expect((await reach('one', 'Failed')).status.reason).toBe('Disrupted')
})

test('a run with a kept log can be deleted without its children', async () => {
  const { client, namespace, running, pods, reach, untilGone } = await start()
  await pods.end(await running(), { log: '<b> & "é"\u2028\n' })
  await reach('one', 'Succeeded')
  await client.delete(AgentRun, 'one', { propagation: 'Orphan' })
  await untilGone(AgentRun, 'one')
  expect(await client.list(ControllerRevision, { namespace })).toHaveLength(1)
})
