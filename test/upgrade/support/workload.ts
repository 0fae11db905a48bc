// The objects that an upgrade must carry over. To cover a new feature, add an object in each state that it can store.
import { createClient, type Kind } from 'evenkeel'
import { Agent, AgentProvider, AgentRun } from 'evenkeel/agents'
import { Namespace, ResourceQuota, ServiceAccount } from 'evenkeel/kinds'
import { NotebookValidationJob } from 'evenkeel/notebooks'
import { faults, startScriptedPods, type FaultProxy } from 'evenkeel/testing'
import { expect, onTestFinished } from 'vitest'
import { agentSpec, providerSpec, runSpec, workflow } from '../../agents/fixtures.js'
import { job } from '../../notebooks/support/documents.js'
import { passes, reported } from '../../notebooks/support/scripted.js'

/** Three runs are under way, so the limit is reached. */
export const settings = { AGENTS_CONTROLLER_CONCURRENCY_AGENT: '3' }

/** A Secret that the Agent does not list. */
export const unlisted = { secrets: ['vault'] }

/** A pod's Job, or else its own name. */
const workOf = ({ metadata }) => metadata.labels['job-name'] ?? metadata.name
const unending = ['running-job', 'workflow-step-2-attempt-1', 'unrecorded-job', 'running-validation']
const failures = {
  'settled-failed-job': { exitCode: 1 },
  'settled-failed-validation': reported(
    { outcome: 'failed', reason: 'CellFailed', message: 'Cell 0 failed' },
    1,
  ),
}
const successOf = (pod) => (workOf(pod).endsWith('-validation') ? passes : {})

/** Objects are in `default`, but for those in `full`, whose quota has no room. Settled ones are named `settled-…`. */
export async function startWorkload({ kubeconfig }: { kubeconfig: string }) {
  const client = createClient({ kubeconfig, fieldManager: 'test' })
  const pods = await startScriptedPods({
    kubeconfig,
    script: (pod) =>
      unending.includes(workOf(pod)) ? { ends: 'never' } : (failures[workOf(pod)] ?? successOf(pod)),
  })
  onTestFinished(() => pods.stop().then(() => client.close()))

  const address = (path: string) => ({
    namespace: path.startsWith('full/') ? 'full' : 'default',
    name: path.replace('full/', ''),
  })
  const submitRun = (path: string, spec = {}) =>
    client.create(AgentRun, { metadata: address(path), spec: { ...runSpec, ...spec } })
  const submitNotebook = (path: string) =>
    client.create(NotebookValidationJob, { ...job(path), metadata: address(path) })
  /** Waits until an object's status holds this text. */
  const shows = (kind: Kind, path: string, text: string) =>
    expect
      .poll(async () => JSON.stringify((await client.get(kind, address(path)))?.status ?? {}), {
        message: path,
      })
      .toContain(text)
  const setQuota = (room: string) =>
    client.apply(ResourceQuota, {
      metadata: address('full/quota'),
      spec: { hard: { pods: room, 'count/jobs.batch': room } },
    })

  async function prepare() {
    await client.create(Namespace, { metadata: { name: 'full' } })
    await setQuota('0')
    await shows(ResourceQuota, 'full/quota', 'used')
    for (const namespace of ['default', 'full']) {
      await expect.poll(() => client.get(ServiceAccount, { namespace, name: 'default' })).toBeDefined()
      await client.create(AgentProvider, { metadata: { namespace, name: 'shell' }, spec: providerSpec })
      await client.create(Agent, { metadata: { namespace, name: 'helper' }, spec: agentSpec })
    }
    for (const path of ['helper', 'full/helper']) await shows(Agent, path, '"reason":"Reconciled"')
  }

  async function settleSome() {
    await submitRun('settled-passed', { idempotencyKey: 'once' })
    await submitRun('settled-failed')
    for (const name of ['settled-passed', 'settled-failed']) await submitNotebook(name)
    for (const kind of [AgentRun, NotebookValidationJob]) {
      await shows(kind, 'settled-passed', '"reason":"Reconciled"')
      await shows(kind, 'settled-failed', '"type":"Stalled"')
    }
  }

  async function startSome(proxy: FaultProxy) {
    // This run's Job exists, but no status that says so is ever stored.
    const hasJob = () => proxy.count({ verb: 'create', resource: 'jobs', name: 'unrecorded-job' }) > 0
    const unrecorded = proxy.inject(
      ({ name, subresource }) => name === 'unrecorded' && subresource === 'status' && hasJob(),
      faults.lostRequest(),
    )
    await submitRun('running')
    await submitRun('workflow', { ...unlisted, ...workflow({ name: 'a' }, { name: 'b' }, { name: 'c' }) })
    await submitRun('unrecorded')
    await submitNotebook('running')
    await expect.poll(() => pods.started.map(workOf)).toEqual(expect.arrayContaining(unending))
    await shows(AgentRun, 'running', 'is running')
    await shows(NotebookValidationJob, 'running', 'is running')
    await unrecorded.reached
  }

  async function parkSome() {
    for (const path of ['over-limit', 'full/over-quota']) await submitRun(path, unlisted)
    await submitNotebook('full/over-quota')
    await expectParked()
  }

  async function expectParked() {
    await shows(AgentRun, 'over-limit', 'ConcurrencyLimit')
    for (const kind of [AgentRun, NotebookValidationJob])
      await shows(kind, 'full/over-quota', 'in pool full/quota')
  }

  return {
    ...{ client, submitRun, shows, expectParked },
    /** What each pod so far was started for. */
    started: () => pods.started.map(workOf).sort(),

    /** Brings each object to the state that its name says. `proxy` is the one in front of the controllers. */
    async stage(proxy: FaultProxy) {
      await prepare()
      await settleSome()
      await startSome(proxy)
      await parkSome()
    },

    /** Ends the running pods, and makes room in the quota. */
    async release() {
      for (const pod of pods.started.filter((each) => unending.includes(workOf(each))))
        await pods.end(pod, successOf(pod))
      await setQuota('10')
    },
  }
}
