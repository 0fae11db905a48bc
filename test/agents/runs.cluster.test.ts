import { describe, expect, test } from 'vitest'
import { rulesFor } from 'evenkeel'
import { Agent, AgentProvider, AgentRun, createAgentControllers, ImplementationSpec } from 'evenkeel/agents'
import { ConfigMap, Job, Pod, Secret } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { conditionsOf, finalizer, forever, group, jobOf, startAgents, workflow } from './support.js'

const ttlOf = async (client, job) => (await client.get(Job, job)).spec.ttlSecondsAfterFinished

describe('a run', () => {
  test('goes from Running to Succeeded, and only then lets its Job expire', async () => {
    const { client, submit, reach, pods, podOf, quiet, proxy, writes, restart } = await startAgents({
      script: forever,
    })
    await submit('one')
    const running = await reach('one', 'Running')
    const job = await client.get(Job, 'one-job')
    expect(running.metadata).toMatchObject({
      finalizers: [finalizer],
      labels: { [`${group}/agent`]: 'helper', [`${group}/provider`]: 'shell' },
    })
    expect(running.status.runtimeRef).toMatchObject({ type: 'job', name: 'one-job', uid: job.metadata.uid })
    expect(conditionsOf(running)).toMatchObject({ Accepted: 'True/Submitted', InProgress: 'True/Running' })
    await quiet()
    expect(await ttlOf(client, 'one-job')).toBeUndefined()

    const message = JSON.stringify({ status: 'succeeded', artifacts: [{ name: 'patch', path: '/out.diff' }] })
    await pods.end(await podOf('one-job'), { message })
    const done = await reach('one', 'Succeeded')
    expect(conditionsOf(done)).toEqual({
      Ready: 'True/Reconciled',
      Succeeded: 'True/Completed',
      Accepted: 'True/Submitted',
      Blocked: 'False/NotBlocked',
      InProgress: 'False/Succeeded',
      Progressing: 'False/Succeeded',
      Degraded: 'False/Succeeded',
    })
    expect(done.status).toMatchObject({
      startedAt: running.status.startedAt,
      finishedAt: expect.any(String),
      specHash: expect.stringMatching(/^[0-9a-f]{64}$/),
      runner: { status: 'succeeded', exitCode: 0 },
      artifacts: [{ name: 'patch', path: '/out.diff' }],
    })
    await expect.poll(() => ttlOf(client, 'one-job')).toBe(600)

    await quiet()
    proxy.clearRequests()
    await restart()
    await quiet()
    expect(writes()).toEqual([])
  })

  test('fails with its Job, but not with a pod that the Job replaces', async () => {
    let tries = 0
    const script = (pod) => ({ exitCode: jobOf(pod) === 'bad-job' || ++tries === 1 ? 3 : 0 })
    const { submit, reach, podOf, quiet, client } = await startAgents({ script })
    await submit('bad')
    await submit('second-try', { runtime: { type: 'job', config: { backoffLimit: 1 } } })
    const bad = await reach('bad', 'Failed')
    expect(bad.status.message).toBe('Job bad-job failed: exit code 3 (Error)')
    expect(conditionsOf(bad)).toMatchObject({
      Failed: 'True/BackoffLimitExceeded',
      Stalled: 'True/BackoffLimitExceeded',
    })
    await podOf('second-try-job')
    await expect.poll(async () => (await client.get(Job, 'second-try-job')).status.failed).toBe(1)
    await quiet()
    expect((await client.get(AgentRun, 'second-try')).status.phase).not.toBe('Failed')
  })

  test('waits for each thing that it names, and says which', async () => {
    const { client, submit, reach, agent, provider, until, clock, created } = await startAgents({
      define: false,
    })
    await submit('early', { implementation: undefined, implementationSpecRef: { name: 'task' } })
    expect((await reach('early', 'Waiting for Agent helper')).status.phase).toBe('Pending')
    await agent({ defaults: { systemPromptRef: { kind: 'Secret', name: 'voice', key: 'text' } } })
    await reach('early', 'Waiting for AgentProvider shell')
    await until(Agent, 'helper', 'MissingProvider')
    await provider()
    await reach('early', 'Waiting for ImplementationSpec task')
    await client.create(ImplementationSpec, { metadata: { name: 'task' }, spec: { text: 'Go.' } })
    await reach('early', 'Waiting for the system prompt in key text of Secret voice')
    expect(created()).toEqual([])
    await client.create(Secret, { metadata: { name: 'voice' }, stringData: { text: 'hush-hush' } })
    await expect.poll(() => (clock.skip('requeue'), created())).toEqual(['early-job'])
    const done = await reach('early', 'Succeeded')
    const written = [done, await client.get(Job, 'early-job'), await client.get(ConfigMap, 'early-spec')]
    expect(JSON.stringify(written)).not.toContain('hush-hush')
    await until(Agent, 'helper', 'Ready')
  })

  test('says why its pod cannot start, and gets back a deleted ConfigMap', async () => {
    const { client, submit, reach } = await startAgents({ script: () => ({ waiting: 'ImagePullBackOff' }) })
    await submit('stuck')
    await expect
      .poll(async () => (await reach('stuck', 'Running')).status.message)
      .toContain('ImagePullBackOff')
    const { data } = await client.get(ConfigMap, 'stuck-spec')
    await client.delete(ConfigMap, 'stuck-spec')
    await expect.poll(async () => (await client.get(ConfigMap, 'stuck-spec'))?.data).toEqual(data)
  })

  test('is JobMissing once its Job is deleted, and stops the pods left behind', async () => {
    const { client, namespace, submit, reach, podOf, created } = await startAgents({ script: forever })
    await submit('lost')
    await reach('lost', 'Running')
    await podOf('lost-job')
    await client.delete(Job, 'lost-job', { propagation: 'Orphan' })
    expect((await reach('lost', 'JobMissing')).status.phase).toBe('Failed')
    expect(await client.list(Pod, { namespace })).toEqual([])
    expect(created()).toEqual(['lost-job'])
  })

  test('gets no second Job when a crash hides the first, and someone deletes it', async () => {
    const agents = await startAgents({ script: forever })
    const { client, proxy, submit, reach, restart, created } = agents
    const crash = proxy.inject(
      { verb: 'create', resource: 'jobs' },
      faults.after(() => agents.manager.abort()),
    )
    await submit('crash')
    await crash.reached
    await expect.poll(created).toEqual(['crash-job'])
    await agents.manager.abort()
    await client.delete(Job, 'crash-job')
    await restart()
    await reach('crash', 'JobMissing')
    expect(proxy.count({ verb: 'create', resource: 'jobs' })).toBe(1)
  })

  test('is cancelled only when its pod has stopped, and keeps its record', async () => {
    const { client, submit, reach, podOf, cancel, jobs, pods, namespace } = await startAgents({
      script: forever,
    })
    await submit('long')
    await podOf('long-job')
    await cancel('long')
    const cancelled = await reach('long', 'Cancelled')
    expect(conditionsOf(cancelled)).toMatchObject({
      Cancelled: 'True/CancelRequested',
      InProgress: 'False/Cancelled',
    })
    expect(cancelled.status.runtimeRef.name).toBe('long-job')
    expect([await jobs(), await client.list(Pod, { namespace })]).toEqual([[], []])

    await submit('done')
    await pods.end(await podOf('done-job'))
    await reach('done', 'Succeeded')
    await cancel('done')
    const status = async () => (await client.get(AgentRun, 'done')).status
    await expect.poll(async () => (await status()).observedGeneration).toBe(2)
    expect((await status()).phase).toBe('Succeeded')
    expect((await status()).conditions.every(({ observedGeneration }) => observedGeneration === 2)).toBe(true)
  })

  test('stops a Job whose create lands after the cancel', async () => {
    const { client, submit, reach, jobs } = await startAgents({ script: forever })
    const { metadata, apiVersion, kind } = await submit('late', { cancel: true })
    await reach('late', 'Cancelled')
    await client.create(Job, {
      metadata: {
        name: 'late-job',
        labels: { [`${group}/agent-run`]: 'late' },
        finalizers: ['evenkeel.dev/unrecorded'],
        ownerReferences: [{ apiVersion, kind, name: 'late', uid: metadata.uid, controller: true }],
      },
      spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] } } },
    })
    await expect.poll(jobs).toEqual([])
  })

  test('takes its Job and pod with it when deleted', async () => {
    const { client, namespace, submit, podOf, untilGone, jobs } = await startAgents({ script: forever })
    await submit('gone')
    await podOf('gone-job')
    await client.delete(AgentRun, 'gone')
    await untilGone(AgentRun, 'gone')
    expect([await jobs(), await client.list(Pod, { namespace })]).toEqual([[], []])
  })

  test('is deleted after its TTL, unless that is 0 or it is retained', async () => {
    const { submit, reach, runs, clock, quiet, untilGone } = await startAgents({
      options: { retentionSeconds: 7200 },
    })
    const names = async () => (await quiet(), (await runs()).map(({ metadata }) => metadata.name))
    await submit('brief', { cancel: true, ttlSecondsAfterFinished: 60 })
    await submit('usual', { cancel: true })
    await submit('zero', { cancel: true, ttlSecondsAfterFinished: 0 })
    await submit(
      'retained',
      { cancel: true, ttlSecondsAfterFinished: 1 },
      { annotations: { [`${group}/retain`]: 'true' } },
    )
    for (const name of await names()) await reach(name, 'Cancelled')
    await quiet()
    await clock.advance('59s')
    expect(await names()).toHaveLength(4)
    await clock.advance('1s')
    await untilGone(AgentRun, 'brief')
    expect(await names()).toEqual(['retained', 'usual', 'zero'])
    await clock.advance('2h')
    await untilGone(AgentRun, 'usual')
    expect(await names()).toEqual(['retained', 'zero'])
  })

  test('works with the longest names, and with names that differ only by a dot', async () => {
    const { submit, reach, agent, created } = await startAgents()
    const long = (end) => `${'a'.repeat(200)}.${'b'.repeat(51)}${end}`
    await agent({}, long('x'))
    await submit(long('1'), { agentRef: { name: long('x') } })
    await submit(long('2'), { agentRef: { name: long('x') }, ...workflow({ name: '✓ '.repeat(126) }) })
    await submit('a.b')
    await submit('a-b')
    for (const name of [long('1'), long('2'), 'a.b', 'a-b']) await reach(name, 'Succeeded')
    expect(new Set(created()).size).toBe(4)
  })

  test('fails at once, naming the cause, when it cannot be started', async () => {
    const { client, proxy, submit, reach, provider, until, created } = await startAgents()
    await submit('malformed', {
      runtime: { type: 'job', config: { tolerations: [{ operator: 'Perhaps' }] } },
    })
    const malformed = await reach('malformed', 'Failed')
    expect(conditionsOf(malformed).InvalidSpec).toBe('True/InvalidField')
    expect(malformed.status.message).toContain('tolerations[0].operator')

    await submit('temporal', { runtime: { type: 'temporal' } })
    expect(conditionsOf(await reach('temporal', 'Failed')).Unsupported).toBe('True/UnsupportedRuntime')

    await client.create(ConfigMap, { metadata: { name: 'taken-spec' }, data: { mine: 'yes' } })
    await submit('taken')
    expect((await reach('taken', 'SubmitFailed')).status.message).toContain('taken-spec exists')

    proxy.inject({ verb: 'create', name: 'denied-job' }, faults.forbidden())
    await submit('denied')
    expect((await reach('denied', 'SubmitFailed')).status.message).toContain('forbidden')

    await provider({ binary: ' ' })
    await until(AgentProvider, 'shell', 'MissingBinary')
    expect(created()).toEqual([])
  })

  test("outlasts a full quota, and an error that is the controller's own", async () => {
    const { proxy, submit, reach, until, pods, podOf, restart } = await startAgents({ script: forever })
    const quota = proxy.inject({ verb: 'create', resource: 'jobs' }, faults.exceededQuota())
    await submit('patient')
    expect(conditionsOf(await reach('patient', 'QuotaExceeded')).Blocked).toBe('True/QuotaExceeded')
    quota.remove()
    await reach('patient', 'Running')

    const denial = proxy.inject(
      ({ verb, query }) => verb === 'list' && /job-name/.test(query.labelSelector),
      faults.forbidden(),
    )
    await pods.end(await podOf('patient-job'))
    await until(AgentRun, 'patient', 'Stalled')
    await reach('patient', 'Running')
    denial.remove()
    await restart()
    await reach('patient', 'Succeeded')
  })

  test('asks for no right to list or watch Secrets', () => {
    const rules = rulesFor(createAgentControllers({ env: {} }))
    expect(
      rules.filter(({ resources }) => resources.includes('secrets')).flatMap(({ verbs }) => verbs),
    ).toEqual(['get'])
  })
})

describe('a workflow', () => {
  test('pauses before a retry, and keeps to the pause across a restart', async () => {
    const script = (pod) => ({ exitCode: jobOf(pod).endsWith('1-attempt-1') ? 1 : 0 })
    const { client, submit, reach, clock, created, quiet, restart } = await startAgents({ script })
    await submit('flow', workflow({ name: 'build', retries: 1, retryBackoffSeconds: 90 }, { name: 'ship' }))
    const { status } = await reach('flow', 'Retrying')
    expect(status.workflow.steps).toMatchObject([
      { phase: 'Retrying', attempt: 1, nextRetryAt: new Date(clock.now() + 90_000).toISOString() },
      { phase: 'Pending', attempt: 0 },
    ])
    await expect.poll(() => ttlOf(client, 'flow-step-1-attempt-1')).toBe(600)
    await restart()
    await quiet()
    await clock.advance('89s')
    await quiet()
    expect(created()).toHaveLength(1)
    await clock.advance('1s')
    await reach('flow', 'Succeeded')
    expect(created()).toEqual(['flow-step-1-attempt-1', 'flow-step-1-attempt-2', 'flow-step-2-attempt-1'])
  })

  test('stops a timed-out attempt before it starts the next', async () => {
    const { client, namespace, proxy, submit, reach } = await startAgents({ script: forever })
    const liveAtCreate = []
    const countLive = async () =>
      liveAtCreate.push(
        (await client.list(Pod, { namespace })).filter(({ status }) => status.phase !== 'Failed').length,
      )
    proxy.inject({ verb: 'create', resource: 'jobs' }, faults.before(countLive))
    await submit('slow', workflow({ name: 'think', retries: 1, timeoutSeconds: 1 }))
    const { status } = await reach('slow', 'WorkflowStepTimedOut')
    expect(status.workflow.steps).toMatchObject([{ phase: 'Failed', attempt: 2 }])
    expect(liveAtCreate).toEqual([0, 0])
  })
})
