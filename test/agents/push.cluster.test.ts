// What the controller makes of a push. The scripts are in test/git, and both together in real.node.test.ts.
import { describe, expect, test } from 'vitest'
import { AgentRun } from 'evenkeel/agents'
import { Job, PersistentVolumeClaim, Pod, ResourceQuota, Secret, ServiceAccount } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { cli } from '../cli/support.js'
import { forever, jobOf, startAgents, workflow } from './support.js'

const [base, commit] = ['a', 'b'].map((digit) => digit.repeat(40))
const git = { url: 'https://git.example.com/shop', ref: 'main', push: 'work' }
const workspace = { git }
const cloned = { containers: { 'git-clone': { message: base } } }

/** A push's pod follows `pushes`, in order, and then succeeds. */
async function start({ pushes = [], agent = () => ({}) } = {}) {
  const script = (pod) =>
    jobOf(pod).endsWith('-push')
      ? (pushes.shift() ?? { message: commit })
      : { ...(pod.spec.initContainers && cloned), ...agent(jobOf(pod)) }
  const agents = await startAgents({ script })
  const { client, kubeconfig, namespace, pods } = agents
  return {
    ...agents,
    started: () => pods.started.map(jobOf),
    hasClaim: (name) =>
      client
        .get(PersistentVolumeClaim, name)
        .then((claim) => Boolean(claim && !claim.metadata.deletionTimestamp)),
    command: (...args) => cli(['agent', ...args, '-n', namespace, '--kubeconfig', kubeconfig]),
  }
}

test('a workflow pushes once, after its last step, and then gives up a claim that it did not ask for', async () => {
  const { submit, reach, started, hasClaim } = await start({
    agent: (job) => (job === 'flow-step-2-attempt-1' ? { exitCode: 1 } : {}),
  })
  await submit('flow', { workspace, ...workflow({ name: 'a' }, { name: 'b', retries: 1 }) })
  expect((await reach('flow', 'Succeeded')).status).toMatchObject({
    push: { branch: 'work', commit },
    workflow: { phase: 'Succeeded' },
  })
  expect(started()).toEqual(
    ['1-attempt-1', '2-attempt-1', '2-attempt-2'].map((s) => `flow-step-${s}`).concat('flow-push'),
  )
  await submit('stored', { workspace: { git, storage: { size: '1Gi' } } })
  await reach('stored', 'Succeeded')
  await expect.poll(() => hasClaim('flow-workspace')).toBe(false)
  expect(await hasClaim('stored-workspace')).toBe(true)
})

test.each([
  ['RunnerFailed', { message: '{"status":"failed"}' }],
  ['RunnerCancelled', { message: '{"status":"cancelled"}' }],
  ['BackoffLimitExceeded', { exitCode: 1 }],
  ['Disrupted', { ends: 'eviction', exitCode: 0 }],
])('a run that ends as %s pushes nothing, nor does one that resumes it', async (reason, outcome) => {
  const { submit, reach, started } = await start({ agent: () => outcome })
  await submit('one', { workspace })
  await reach('one', reason)
  await submit('two', { workspace, resumeFrom: { name: 'one' } })
  expect((await reach('two', 'InvalidField')).status.message).toContain('did not succeed')
  expect(started()).toEqual(['one-job'])
})

test('no change is a success with no commit', async () => {
  const { submit, reach } = await start({ pushes: [{ message: base }] })
  await submit('one', { workspace })
  const { status } = await reach('one', 'Succeeded')
  expect([status.message, status.push.commit]).toEqual([
    expect.stringContaining('changed nothing'),
    undefined,
  ])
})

test.each([
  ['job', {}],
  ['workflow', workflow({ name: 'a' })],
])('the work of a %s whose branch has moved is kept, and can be pushed elsewhere', async (_, spec) => {
  const { submit, reach, started, command } = await start({
    pushes: [{ exitCode: 78, message: 'The branch work is at c' }],
    agent: () => ({ message: '{"outputs":{"n":"1\\u001b[2J"}}' }),
  })
  await submit('one', { workspace, ...spec })
  expect((await reach('one', 'PushFailed')).status.message).toMatch(/is at c\n.*one-workspace.*--resume one/)
  const { code, stderr } = await command('run', '--resume', 'one', '--push', 'other', '--name', 'two')
  expect([code, stderr]).toEqual([0, expect.stringMatching(`Output n: 1[^\x1b]+\nCommit: ${commit}\n$`)])
  expect(started().slice(1)).toEqual(['one-push', 'two-push'])
  expect((await command('list')).stdout).toMatch(
    /^NAME +AGENT +PHASE +REASON +AGE +PUSHED\none +helper +Failed +PushFailed +\d+[sm] +-\ntwo .* other@b{12}\n$/,
  )
})

test('a run that only pushes needs its credentials listed too', async () => {
  const { submit, reach, agent } = await start({ pushes: [{ exitCode: 78 }] })
  await agent({ security: undefined })
  await submit('one', { workspace })
  await reach('one', 'PushFailed')
  await submit('two', { workspace: { git: { ...git, credentialsSecret: 'x' } }, resumeFrom: { name: 'one' } })
  await reach('two', 'SecretNotAllowed')
})

test('a refusal that quotes the header with the credentials is masked', async () => {
  const { client, submit, reach } = await start({
    pushes: [{ exitCode: 78, message: `Refused ${btoa('me:sesame-41')}.` }],
  })
  await client.create(Secret, { metadata: { name: 'git' }, stringData: { password: 'sesame-41' } })
  await submit('one', { workspace: { git: { ...git, credentialsSecret: 'git' } } })
  expect((await reach('one', 'PushFailed')).status.message).toContain(`Refused ${btoa('me:')}***.`)
})

test("a refusal that quotes one of the agent's Secrets from the work is masked, or withheld after a rotation", async () => {
  const refusal = { exitCode: 78, message: 'Found sesame-42 in .env' }
  const { client, submit, reach, pods, podOf } = await start({
    pushes: [refusal, refusal, { ends: 'never' }],
  })
  const store = (KEY) => client.apply(Secret, { metadata: { name: 'model' }, stringData: { KEY } })
  await store('sesame-42')
  const spec = { workspace, secrets: ['model'] }
  for (const [name, resumeFrom] of [['one'], ['two', { name: 'one' }]]) {
    await submit(name, { ...spec, resumeFrom })
    expect((await reach(name, 'PushFailed')).status.message).toContain('Found *** in .env')
  }
  await submit('three', spec)
  const pod = await podOf('three-push')
  await store('rotated-43')
  await pods.end(pod, refusal)
  expect((await reach('three', 'PushFailed')).status.message).toContain(
    'failed: its message could not be masked: Secret model has changed',
  )
})

test('a push that may get better says why it waits, and the agent does not run again', async () => {
  const { submit, reach, started } = await start({
    pushes: [{ exitCode: 128, message: 'Could not connect' }],
  })
  await submit('one', { workspace })
  await reach('one', 'Pushing to the branch work: trying again after: Could not connect')
  await reach('one', 'Succeeded')
  expect(started()).toEqual(['one-job', 'one-push', 'one-push'])
})

test('a push that cannot start fails at the start deadline, and keeps the work', async () => {
  const { submit, reach, clock, quiet, jobs, hasClaim } = await start({
    pushes: [{ waiting: 'ImagePullBackOff', message: 'no such image' }],
  })
  await submit('one', { workspace, runtime: { type: 'job', config: { startTimeoutSeconds: 900 } } })
  await reach('one', 'Pushing to the branch work: ImagePullBackOff: no such image')
  await quiet()
  await clock.advance('20m')
  expect((await reach('one', 'PushFailed')).status.message).toMatch(/within 900 s: .*no such image/)
  await expect.poll(jobs).toEqual(['one-job'])
  expect(await hasClaim('one-workspace')).toBe(true)
})

test('a push waits for a quota of pods for as long as it takes', async () => {
  const { client, submit, reach, clock, quiet, pods, podOf } = await start({ agent: forever })
  await submit('one', { workspace })
  const pod = await podOf('one-job')
  await client.create(ResourceQuota, { metadata: { name: 'none' }, spec: { hard: { pods: '0' } } })
  await expect.poll(async () => (await client.get(ResourceQuota, 'none')).status.hard).toBeDefined()
  await pods.end(pod, cloned)
  const status = async () => (await client.get(AgentRun, 'one')).status
  await expect.poll(async () => (await clock.advance('2s').then(status)).message).toContain('exceeded quota')
  await quiet()
  await clock.advance('9h')
  await quiet()
  await reach('one', 'Pushing')
  await client.delete(ResourceQuota, 'none')
  await reach('one', 'Succeeded')
})

test("the command's flags reach the pod, and a name that the Agent does not list is refused", async () => {
  const { client, agent, command, podOf } = await start()
  await client.create(ServiceAccount, { metadata: { name: 'reviewer' } })
  await client.create(Secret, { metadata: { name: 'model' }, stringData: { KEY: 'made-up-key' } })
  await agent({ security: { allowedSecrets: ['model'], allowedServiceAccounts: ['reviewer'] } })
  const run = (flags) => command('run', 'helper', 'Do it.', ...flags.split(' '))
  const [allowed, refused, stray] = await Promise.all([
    run('--name one --secret model --service-account reviewer --grace-period 2m'),
    run('--secret other'),
    run('--push work'),
  ])
  expect(allowed.code).toBe(0)
  expect((await podOf('one-job')).spec).toMatchObject({
    serviceAccountName: 'reviewer',
    terminationGracePeriodSeconds: 120,
    containers: [{ envFrom: [{ secretRef: { name: 'model' } }] }],
  })
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('spec.secrets names other') })
  expect(stray).toMatchObject({ code: 2, stderr: expect.stringContaining('--push needs a repository') })
})

describe('while a push is under way', () => {
  async function startPushing() {
    const agents = await start({ pushes: [{ ends: 'never' }] })
    await agents.submit('one', { workspace })
    const pod = await agents.podOf('one-push')
    await agents.reach('one', 'Pushing')
    return { ...agents, pod }
  }

  test("the agent's pod is released, and a deleted Job is made again", async () => {
    const { client, reach, podOf } = await startPushing()
    const { name } = (await podOf('one-job')).metadata
    await expect.poll(async () => (await client.get(Pod, name)).metadata.finalizers).toBeUndefined()
    await client.delete(Job, 'one-push')
    expect((await reach('one', 'Succeeded')).status.push.commit).toBe(commit)
  })

  test('a result that is lost with its pod is fetched again', async () => {
    const agents = await startPushing()
    const { client, pods, pod, reach, restart, clock, proxy } = agents
    const down = proxy.inject({ verb: 'write', subresource: 'status', name: 'one' }, faults.lostRequest())
    await pods.end(pod, { message: commit })
    await down.reached
    await expect.poll(async () => (await client.get(Job, 'one-push')).status.completionTime).toBeDefined()
    await client.delete(Pod, pod)
    await agents.untilGone(Pod, pod.metadata.name)
    await restart()
    down.remove()
    await expect
      .poll(() => clock.advance('1s').then(agents.started))
      .toEqual(['one-job', 'one-push', 'one-push'])
    expect((await reach('one', 'Succeeded')).status.push.commit).toBe(commit)
  })

  const ended = (exitCode, message) => ({ terminated: { exitCode, message } })
  const showContainers = ({ client, pod }, states) => {
    const containerStatuses = Object.entries(states).map(([name, state]) => ({ name, state }))
    return client.patch(Pod, pod.metadata.name, { status: { containerStatuses } }, { subresource: 'status' })
  }

  test('a Job whose container has reported the commit is left to complete, and so keeps its log', async () => {
    const agents = await startPushing()
    const { client, pods, pod, quiet, reach, jobs } = agents
    await showContainers(agents, { 'git-push': ended(0, commit) })
    await quiet()
    expect((await client.get(AgentRun, 'one')).status.reason).toBe('Pushing')
    await pods.end(pod, { message: commit })
    await reach('one', 'Succeeded')
    await quiet()
    expect(await jobs()).toEqual(['one-job', 'one-push'])
  })

  test('an injected sidecar does not hold up a success', async () => {
    const agents = await startPushing()
    await showContainers(agents, { 'git-push': ended(0, commit), proxy: { running: {} } })
    await agents.reach('one', 'Succeeded')
    await expect.poll(agents.jobs).toEqual(['one-job'])
  })

  test('a cancel stops it, and says that the branch may have the work', async () => {
    const { command, jobs } = await startPushing()
    expect(await command('cancel', 'one', 'absent')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('absent'),
    })
    expect((await command('list', '--active', '--agent', 'helper')).stdout).toContain('Pushing')
    expect(await command('cancel', 'agentrun/one')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^AgentRun one: Cancelled: .*Check whether the branch work/),
    })
    expect(await jobs()).toEqual(['one-job'])
    expect((await command('cancel', 'one')).stdout).toBe('AgentRun one is not running: Cancelled\n')
    expect(await command('list', '--active')).toMatchObject({
      stdout: '',
      stderr: expect.stringContaining('No runs'),
    })
  })

  test('deleting the run stops it', async () => {
    const { client, untilGone, jobs } = await startPushing()
    await client.delete(AgentRun, 'one')
    await untilGone(AgentRun, 'one')
    expect(await jobs()).toEqual([])
  })
})
