import { expect, onTestFinished } from 'vitest'
import { Agent, AgentProvider, AgentRun, createAgentControllers } from 'evenkeel/agents'
import { Job } from 'evenkeel/kinds'
import { startScriptedPods } from 'evenkeel/testing'
import { startScene } from '../support/scene.js'
import { agentSpec, group, providerSpec, runSpec } from './fixtures.js'

export * from './fixtures.js'

export const finalizer = `${group}/runtime-cleanup`
export const forever = () => ({ ends: 'never' })
export const jobOf = (pod) => pod.metadata.labels['job-name']

/** A scene with the controllers running, the Agent `helper`, and pods that follow `script` unless a node runs them. */
export async function startAgents({ script, options, kubeconfig, realNode = false, define = true } = {}) {
  const scene = await startScene(kubeconfig && { kubeconfig })
  const { client, namespace, proxy } = scene
  const pods = realNode
    ? undefined
    : await startScriptedPods({ kubeconfig: scene.kubeconfig, namespace, script })
  onTestFinished(() => pods?.stop())
  scene.skipRetryWaits()

  const agents = {
    ...scene,
    pods,
    manager: undefined,
    /** Crashes the manager, if there is one, and starts another. */
    async restart(settings = options, managerOptions = {}) {
      await agents.manager?.abort()
      agents.manager = await scene.start(createAgentControllers({ env: {}, ...settings }), managerOptions)
    },
    provider: (spec = {}, name = 'shell') =>
      client.apply(AgentProvider, { metadata: { name }, spec: { ...providerSpec, ...spec } }),
    agent: (spec = {}, name = 'helper') =>
      client.apply(Agent, {
        metadata: { name },
        spec: { ...agentSpec, security: { allowedSecrets: ['*'] }, ...spec },
      }),
    submit: (name, spec = {}, metadata = {}) =>
      client.create(AgentRun, { metadata: { name, ...metadata }, spec: { ...runSpec, ...spec } }),
    cancel: (name) => client.patch(AgentRun, name, { spec: { cancel: true } }),
    runs: () => client.list(AgentRun, { namespace }),
    jobs: async () => (await client.list(Job, { namespace })).map(({ metadata }) => metadata.name),
    /** The name of each Job that the server has created, in order. */
    created: () =>
      proxy
        .requests({ verb: 'create', resource: 'jobs' })
        .filter(({ serverCode }) => serverCode === 201)
        .map(({ name }) => name),
    /** Waits until the run has this phase or reason, and returns it. */
    async reach(name, wanted, polling = {}) {
      let run
      const look = async () => {
        run = await client.get(AgentRun, name)
        return [run?.status.phase, run?.status.reason, run?.status.message]
      }
      await expect.poll(look, polling).toContain(wanted)
      return run
    },
    async podOf(job) {
      const find = () => pods.started.find((pod) => jobOf(pod) === job)
      await expect.poll(find).toBeDefined()
      return find()
    },
  }
  await agents.restart()
  if (define) {
    await Promise.all([agents.provider(), agents.agent()])
    // Else a run could be reconciled before the cache has them, and lose its slot to a later one.
    await scene.until(Agent, 'helper', 'Ready')
  }
  return agents
}
