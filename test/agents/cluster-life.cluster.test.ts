import { describe, expect, test } from 'vitest'
import { AgentRun } from 'evenkeel/agents'
import { ConfigMap, ControllerRevision, Job, Namespace, Pod, ResourceQuota, Secret } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { metric } from '../support/scene.js'
import { conditionsOf, forever, jobOf, startAgents, workflow } from './support.js'

const evicted = { ends: 'eviction', exitCode: 0 }
const withConfig = (config) => ({ runtime: { type: 'job', config } })

describe('a disruption', () => {
  test('fails a run that allows no retry, with its cause', async () => {
    const { submit, reach, created } = await startAgents({ script: () => evicted })
    await submit('job')
    await submit('flow', workflow({ name: 'a' }))
    for (const name of ['job', 'flow'])
      expect((await reach(name, 'Failed')).status).toMatchObject({
        reason: 'Disrupted',
        message: expect.stringContaining('low on resource'),
      })
    expect(created()).toHaveLength(2)
  })

  test('spends no retry of a step, up to ten times', async () => {
    const outcomes = [evicted, { exitCode: 1 }, evicted, {}]
    const { submit, reach, created } = await startAgents({ script: () => outcomes.shift() ?? evicted })
    await submit(
      'flow',
      workflow({ name: 'a', retries: 1 }, { name: 'b', retries: 1, retryBackoffSeconds: 600 }),
    )
    const { status } = await reach('flow', 'Failed')
    expect(status.workflow.steps).toMatchObject([
      { phase: 'Succeeded', attempt: 4, disruptions: 2 },
      { phase: 'Failed', attempt: 11, disruptions: 10 },
    ])
    expect([status.reason, created().length]).toEqual(['Disrupted', 15])
  })

  test('gives a job run another Job, with what is left of its backoffLimit, once the pod has stopped', async () => {
    const outcomes = [{ exitCode: 1 }, { ends: 'never' }, {}]
    const { client, submit, reach, pods, created } = await startAgents({ script: () => outcomes.shift() })
    await submit('one', withConfig({ backoffLimit: 3 }))
    await expect.poll(() => pods.started).toHaveLength(2)
    await client.delete(Pod, pods.started[1])
    expect((await reach('one', 'Succeeded')).status).toMatchObject({
      disruptions: 1,
      runtimeRef: { name: 'one-job-2' },
    })
    expect((await client.get(Job, 'one-job-2')).spec.backoffLimit).toBe(2)
    expect([created(), pods.started.length]).toEqual([['one-job', 'one-job-2'], 3])
  })

  test('of a pod that has ended leaves its report to be read, and then the pod goes', async () => {
    const agents = await startAgents({ script: forever })
    const { client, submit, reach, pods, podOf, restart, untilGone } = agents
    await submit('one')
    const pod = await podOf('one-job')
    await reach('one', 'Job one-job is running')
    await agents.manager.abort()
    await pods.end(pod, { message: '{"status":"failed","error":"no luck"}' })
    await client.delete(Pod, pod)
    await restart()
    await reach('one', 'Job one-job reported a failure: no luck')
    await untilGone(Pod, pod.metadata.name)
  })
})

describe('a run that cannot start', () => {
  const passing = (clock, look) => expect.poll(() => clock.advance('2s').then(look))

  test('waits for a quota of pods for as long as it takes, and then has its timeout', async () => {
    const { client, agent, submit, reach, clock, quiet } = await startAgents({ script: forever })
    await agent({ defaults: { systemPrompt: 'x', timeoutSeconds: 600 } })
    await client.create(ResourceQuota, { metadata: { name: 'none' }, spec: { hard: { pods: '0' } } })
    await expect.poll(async () => (await client.get(ResourceQuota, 'none')).status.hard).toBeDefined()
    await submit('one')
    const status = async () => (await client.get(AgentRun, 'one')).status
    await passing(clock, status).toMatchObject({
      phase: 'Pending',
      message: expect.stringContaining('exceeded quota: none'),
    })
    await quiet()
    await clock.advance('9h')
    await quiet()
    // The leap of the clock can time out a reconcile that it has itself woken.
    await expect.poll(async () => conditionsOf({ status: await status() }).Blocked).toBe('True/QuotaExceeded')
    expect((await client.get(Job, 'one-job')).spec).not.toHaveProperty('activeDeadlineSeconds')
    await client.delete(ResourceQuota, 'none')
    await reach('one', 'Job one-job is running')
  })

  test.each([
    ['violates PodSecurity', { 'pod-security.kubernetes.io/enforce': 'restricted' }],
    ['no such image', {}],
  ])('says "%s", ends at its start deadline with no retry, and frees its slot', async (cause, labels) => {
    const script = () => ({ waiting: 'ImagePullBackOff', message: 'no such image' })
    const options = { concurrency: { perAgent: 1 }, startTimeoutSeconds: 900 }
    const { client, namespace, submit, reach, clock, quiet, created, jobs } = await startAgents({
      script,
      options,
    })
    await client.patch(Namespace, namespace, { metadata: { labels } })
    await submit('stuck', workflow({ name: 'a', retries: 3 }))
    await submit('next')
    await passing(clock, async () => (await client.get(AgentRun, 'stuck')).status.message).toContain(cause)
    await quiet()
    await clock.advance('15m')
    expect((await reach('stuck', 'Failed')).status).toMatchObject({
      reason: 'StartDeadlineExceeded',
      message: expect.stringContaining(cause),
    })
    await expect.poll(jobs).toEqual(['next-job'])
    await expect.poll(created).toEqual(['stuck-step-1-attempt-1', 'next-job'])
  })
})

describe('a log', () => {
  const keptOf = async (client, name) => {
    const selector = { 'agents.proompteng.ai/log-of': name }
    return (await client.list(ControllerRevision, { namespace: client.namespace, selector })).map(
      ({ data }) => data,
    )
  }

  test('is kept after a cancel and a timeout, masked and bounded, and so is the error', async () => {
    const value = 'p@ss "w\\ord'
    const log = `${'early\n'.repeat(50)}${value} ${JSON.stringify(value)} ${encodeURIComponent(value)}\n`
    const message = JSON.stringify({ status: 'failed', error: `refused ${value}` })
    const script = (pod) => (jobOf(pod) === 'failed-job' ? { log, message } : { ends: 'never', log })
    const { client, submit, reach, cancel, runs } = await startAgents({
      script,
      options: { logTailBytes: 55 },
    })
    await client.create(Secret, { metadata: { name: 'vault' }, stringData: { KEY: `${value}\n` } })
    const secrets = ['vault']
    await submit('cancelled', { secrets })
    await submit('failed', { secrets })
    await submit('slow', { secrets, ...workflow({ name: 'a', timeoutSeconds: 1 }) })
    await reach('cancelled', 'Job cancelled-job is running')
    await cancel('cancelled')
    await reach('cancelled', 'Cancelled')
    await reach('slow', 'WorkflowStepTimedOut')
    await reach('failed', 'Job failed-job reported a failure: refused ***')
    for (const name of ['cancelled', 'failed', 'slow'])
      expect(await keptOf(client, name)).toMatchObject([{ log: 'early\n*** "***" ***\n' }])
    expect(JSON.stringify(await runs())).not.toContain('p@ss')
  })

  test('is not kept if that is turned off, or if a Secret is gone', async () => {
    const { client, submit, reach, restart } = await startAgents({ script: () => ({ log: 'words\n' }) })
    await submit('unmaskable', { secrets: ['gone'] })
    await reach('unmaskable', 'Succeeded')
    expect(await keptOf(client, 'unmaskable')).toMatchObject([
      { log: '', notices: [expect.stringContaining('not kept')] },
    ])
    await restart({ logTailBytes: 0 })
    await submit('quiet')
    await reach('quiet', 'Succeeded')
    expect(await keptOf(client, 'quiet')).toEqual([])
  })

  test.each([
    [{ subresource: 'log' }, faults.status({ code: 500, reason: 'InternalError' })],
    [{ verb: 'write', resource: 'controllerrevisions' }, faults.exceededQuota()],
  ])('that cannot be had, for %j, does not hold up the result', async (match, fault) => {
    const { proxy, submit, reach, events } = await startAgents({ script: () => ({ log: 'words\n' }) })
    proxy.inject(match, fault)
    await submit('one')
    await reach('one', 'Succeeded')
    await expect.poll(events).toContainEqual(expect.stringContaining('Warning LogNotKept'))
  })
})

describe('a workflow', () => {
  const parametersOf = async (client, name) =>
    JSON.parse((await client.get(ConfigMap, name)).data['run.json']).parameters
  const reporting = (outputs) => ({ message: JSON.stringify({ outputs }) })
  const needing = (key) => ({
    implementation: { inline: { text: 'Go.', contract: { requiredKeys: [key] } } },
  })

  test("passes outputs on as parameters, below the spec's own, and resumes at a failed step", async () => {
    const outcomes = [reporting({ branch: 'fix-1', mode: 'sly' }), { exitCode: 1 }]
    const { client, submit, reach, created } = await startAgents({ script: () => outcomes.shift() })
    const spec = {
      parameters: { mode: 'safe' },
      ...workflow({ name: 'a', outputs: ['branch'] }, { name: 'b', ...needing('branch') }),
    }
    await submit('again', { ...spec, resumeFrom: { name: 'first' } })
    await reach('again', 'MissingRun')
    await submit('first', spec)
    const { status } = await reach('again', 'Succeeded')
    expect(status.workflow.steps).toMatchObject([
      { phase: 'Succeeded', attempt: 0 },
      { phase: 'Succeeded', attempt: 1 },
    ])
    expect(created()).toEqual(['first-step-1-attempt-1', 'first-step-2-attempt-1', 'again-step-2-attempt-1'])
    for (const name of ['first', 'again'])
      expect(await parametersOf(client, `${name}-spec-step-2-attempt-1`)).toEqual({
        branch: 'fix-1',
        mode: 'safe',
      })

    await submit('needless', { ...spec, resumeFrom: { name: 'again' } })
    expect((await reach('needless', 'InvalidField')).status.message).toContain('every step has succeeded')
  })

  test('fails a step that does not report an output that it declares', async () => {
    const { submit, reach } = await startAgents({ script: () => reporting({ other: 'x' }) })
    await submit('flow', workflow({ name: 'a', outputs: ['branch'] }, { name: 'b' }))
    expect((await reach('flow', 'WorkflowStepFailed')).status.message).toContain(
      'did not report these outputs: branch',
    )
  })
})

test("outcomes, queue time and run time are counted once, and a finished run's TTL can be changed", async () => {
  const agents = await startAgents({ script: forever })
  const { client, submit, reach, pods, podOf, clock, quiet, untilGone, manager } = agents
  await submit('one')
  await submit('refused', { runtime: { type: 'temporal' } })
  await reach('one', 'Job one-job is running')
  await quiet()
  await clock.advance('100s')
  await pods.end(await podOf('one-job'))
  await reach('one', 'Succeeded')
  await client.patch(AgentRun, 'one', { spec: { ttlSecondsAfterFinished: 5 } })
  await quiet()
  await clock.advance('5s')
  await untilGone(AgentRun, 'one')

  expect(await metric(manager, 'agentrun_finished_total')).toBe(2)
  const text = await manager.registry.metrics()
  expect(text).toContain('agentrun_finished_total{phase="Failed",reason="UnsupportedRuntime"} 1\n')
  expect(text).toContain('agentrun_queue_duration_seconds_count 1\n')
  expect(text).toContain('agentrun_run_duration_seconds_sum{phase="Succeeded"} 100\n')
})
