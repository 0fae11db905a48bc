// What ordinary cluster life does to a build, under Tekton itself.
import { defineKind } from 'evenkeel'
import { Deployment, Namespace, Pod, ResourceQuota, Secret } from 'evenkeel/kinds'
import { createNotebookControllers, NotebookValidationJob as Job } from 'evenkeel/notebooks'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { runProgram } from '../../src/testing/programs/run.js'
import { isUnset, lacks } from '../support/requires.js'
import { exhaustive } from '../support/tier.js'
import { job } from './support/documents.js'
import { startGitServer } from './support/git-server.js'
import { tektonNamespace, untilTektonIsUp } from './support/real-tekton.js'
import { startPodScene } from './support/scene.js'
import { isOwnNode, registrySecret, startStage, whyNoStage } from './support/stage.js'

const TaskRun = defineKind({ group: 'tekton.dev', version: 'v1', kind: 'TaskRun' })
const slowly = { timeout: 200_000, interval: 300 }
const cannotRun =
  !isOwnNode || isUnset('EVENKEEL_TEST_TEKTON', 'The builds under real Tekton') || lacks(whyNoStage())

describe.skipIf(cannotRun)('under real Tekton', () => {
  let stage, git, url

  beforeAll(async () => {
    stage = await startStage({ runsNotebooks: false })
    git = await startGitServer()
    url = `http://${await stage.expose(git.port)}/repo`
    await git.commit('repo', {
      Dockerfile: 'FROM scratch\nCOPY Dockerfile /\n',
      slow: `FROM ${stage.baseImage}\nRUN echo under way && sleep 3600\n`,
      exits: `FROM ${stage.baseImage}\nRUN exit 255\n`,
    })
  })
  afterAll(() => Promise.all([git?.stop(), stage?.stop()]))

  async function start(options = {}) {
    const scene = await startPodScene(stage)
    const { client } = scene
    await client.create(Secret, {
      metadata: { name: registrySecret },
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': stage.dockerConfig },
    })
    await scene.start(createNotebookControllers({ ...stage.options, ...options }))
    const status = async (name = 'a') => (await client.get(Job, name)).status
    const reach = (fields, name = 'a') => expect.poll(() => status(name), slowly).toMatchObject(fields)
    return {
      ...{ ...scene, status, reach },
      create({ name = 'a', podConfig = {}, ...build } = {}) {
        const notebook = { path: 'a.ipynb', git: { url, ref: 'main' } }
        const buildConfig = { enabled: true, ...build }
        return client.create(Job, job(name, { notebook, podConfig: { ...podConfig, buildConfig } }))
      },
      says: (cause: RegExp, fields = {}, name = 'a') =>
        reach({ message: expect.stringMatching(cause), retryCount: 0, ...fields }, name),
      builds: () => reach({ buildStatus: { phase: 'Complete' } }),
      async quota(hard) {
        await client.apply(ResourceQuota, { metadata: { name: 'tight' }, spec: { hard } })
        await expect.poll(async () => (await client.get(ResourceQuota, 'tight')).status.hard).toEqual(hard)
      },
    }
  }

  test('a drained build is tried again, and leaves no pod behind', async () => {
    const { client, namespace, create, reach, builds, quiet, clock } = await start()
    await create({ dockerfile: 'slow' })
    const log = () => client.logs('a-build-build-pod', { container: 'step-build' }).catch(() => '')
    await expect.poll(log, slowly).toMatch(/^under way/m)
    await git.commit('repo', { slow: 'FROM scratch\nCOPY slow /\n' })

    const kubectl = (...args) => runProgram(stage.kubectl, ['--kubeconfig', stage.kubeconfig, ...args])
    await kubectl(
      'drain',
      'test-node',
      '--force',
      '--delete-emptydir-data',
      '--pod-selector=mlops.dev/job-uid',
    )
    await kubectl('uncordon', 'test-node')
    await reach({ phase: 'Building', retryCount: 1, message: expect.stringMatching(/evicted|deleted/) })
    await expect.poll(() => client.list(Pod, { namespace }), slowly).toEqual([])
    await quiet()
    await clock.advance('1m')
    await builds()
  })

  test.runIf(exhaustive)('a RUN line that exits as a signalled step does is a failure', async () => {
    const { create, says } = await start()
    await create({ dockerfile: 'exits' })
    await says(/failed in step build: [^]*exit status 255/, { phase: 'Failed' })
  })

  test.each([
    ['pods', /waits for quota: .*exceeded quota: tight/],
    ['count/taskruns.tekton.dev', /a quota of TaskRuns/],
  ])('a full quota of %s is waited for, and no timeout runs', async (resource, cause) => {
    const { client, namespace, create, says, builds, quota, quiet, clock, status } = await start()
    await quota({ [resource]: '0' })
    await create()
    await says(cause)
    await quiet()
    await clock.advance('2h')
    await quiet()
    expect(await status()).toMatchObject({ phase: 'Building', message: expect.stringMatching(cause) })

    await quota({ [resource]: '5' })
    // Tekton would look again by itself, after a minute.
    for (const task of await client.list(TaskRun, { namespace }))
      await client.patch(TaskRun, task, { metadata: { annotations: { poked: 'true' } } })
    await builds()
  })

  test('under a quota of CPU and memory it builds with the resources of its job, or says what to set', async () => {
    const { create, says, builds, quota } = await start()
    await quota({ 'limits.cpu': '3', 'limits.memory': '3Gi', 'requests.cpu': '1', 'requests.memory': '1Gi' })
    await create({ name: 'bare' })
    await says(/must specify[^]*Set buildConfig.resources/, { phase: 'Failed' }, 'bare')
    const resources = { requests: { cpu: '200m', memory: '256Mi' }, limits: { cpu: 1, memory: '1Gi' } }
    await create({ podConfig: { resources } })
    await builds()
  })

  test.runIf(exhaustive)(
    'a build that cannot start names the cause while it waits, and at its timeout',
    async () => {
      const { create, says, clock, status, quiet } = await start()
      await create({ podConfig: { nodeSelector: { disk: 'none' } } })
      await create({ name: 'b', strategyConfig: { registrySecret: 'absent' } })
      const [noNode, noSecret] = [/node affinity\/selector/, /secret "absent" not found/]
      await says(noNode, { buildStatus: expect.objectContaining({ phase: 'Pending' }) })
      await expect
        .poll(() => clock.advance('2s').then(async () => (await status('b')).message), slowly)
        .toMatch(noSecret)
      // In steps, so that no reconcile under way meets its own timeout.
      for (let minutes = 0; minutes < 15; minutes++) await quiet().then(() => clock.advance('1m'))
      await says(noNode, { phase: 'Failed' })
      await says(noSecret, { phase: 'Failed' }, 'b')
    },
  )

  test.runIf(exhaustive)("at Tekton's own timeout, the cause is kept too", async () => {
    const { create, says } = await start()
    await create({ timeout: '8s', podConfig: { nodeSelector: { disk: 'none' } } })
    await says(/timeout of 8s has passed.*node affinity\/selector/, { phase: 'Failed' })
  })

  test.runIf(exhaustive)('a registry that is down spends no attempt', async () => {
    const { create, says, reach, clock, untilGone } = await start({ buildImage: `${stage.host}:1/buildah:1` })
    await create()
    await says(/cannot start yet: .*failed to pull/, { phase: 'Building' })
    await clock.advance('5m')
    await reach({ retryCount: 0, buildStatus: { buildName: 'a-build-2' } })
    await untilGone(Pod, 'a-build-build-pod')
  })

  test.runIf(exhaustive)('a refusal by Pod Security is named', async () => {
    const { client, namespace, create, says } = await start()
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' }
    await client.patch(Namespace, namespace, { metadata: { labels } })
    await create()
    await says(/violates PodSecurity "restricted:latest"/, { phase: 'Failed' })
  })

  test.runIf(exhaustive)("while Tekton's webhook is down, nothing is spent", async () => {
    const { client, create, builds, logs, skipRetryWaits, status } = await start()
    const webhook = { namespace: tektonNamespace, name: 'tekton-pipelines-webhook' }
    const running = () => client.list(Pod, { namespace: tektonNamespace, selector: `app=${webhook.name}` })
    await client.patch(Deployment, webhook, { spec: { replicas: 0 } })
    for (const pod of await running()) await client.delete(Pod, pod, { gracePeriodSeconds: 1 })
    await expect.poll(running, slowly).toEqual([])

    skipRetryWaits()
    await create()
    await expect
      .poll(() => logs.filter(({ error }) => /webhook/.test(error)).length, slowly)
      .toBeGreaterThan(5)
    expect(await status()).toMatchObject({ phase: 'Building', retryCount: 0 })
    await client.patch(Deployment, webhook, { spec: { replicas: 1 } })
    await untilTektonIsUp(stage.kubeconfig)
    await builds()
  })
})
