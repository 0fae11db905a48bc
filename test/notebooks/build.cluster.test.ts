import { Pod, ResourceQuota } from 'evenkeel/kinds'
import { createNotebookControllers, NotebookValidationJob as Job } from 'evenkeel/notebooks'
import { startCluster, type PodScript } from 'evenkeel/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { lacks } from '../support/requires.js'
import { job } from './support/documents.js'
import { startScriptedScene } from './support/scene.js'
import { builds, commit, digest, isBuildPod, passes } from './support/scripted.js'
import { whyNoTekton } from './support/tekton-install.js'
import { installTektonCrds, Pipeline, PipelineRun, Task, tektonDouble } from './support/tekton.js'

let cluster

const built = { podConfig: { buildConfig: { enabled: true } } }

async function begin(
  script: PodScript = (pod) => (isBuildPod(pod) ? builds : passes),
  { tekton = true } = {},
) {
  const scene = await startScriptedScene(script, cluster)
  const { kubeconfig } = scene
  async function installTekton() {
    await installTektonCrds(kubeconfig)
    await scene.start(tektonDouble(), { kubeconfig, clock: undefined })
  }
  if (tekton) await installTekton()
  await scene.start(createNotebookControllers({ env: {}, registry: 'registry.test', registrySecret: 'push' }))
  return { ...scene, installTekton }
}

describe.skipIf(lacks(whyNoTekton()))('a job that builds', () => {
  // A cluster of its own, since the first test needs one that has never had Tekton.
  beforeAll(async () => void (cluster = await startCluster({ onProgress() {} })))
  afterAll(() => cluster?.stop())

  test('without Tekton, only jobs that build say so, and they go on once it is installed', async () => {
    const { client, until, installTekton, reach, clock, quiet, status } = await begin(undefined, {
      tekton: false,
    })
    await client.create(Job, job('plain'))
    await client.create(Job, job('a', built))
    await client.create(Job, job('hasty', { podConfig: { buildConfig: { enabled: true, timeout: '1m' } } }))
    await until(Job, 'plain', 'Ready')
    for (const name of ['a', 'hasty']) await until(Job, name, 'TektonMissing')
    await quiet()
    await clock.advance('1m')
    expect(await until(Job, 'hasty', 'Stalled')).toMatchObject({ reason: 'TektonMissing' })
    expect(await status()).toMatchObject({ phase: 'Building', retryCount: 0 })

    await installTekton()
    await reach({ phase: 'Succeeded', retryCount: 0 })
  })

  test('no validation pod exists until the build has succeeded, and then it has the image by digest', async () => {
    const scene = await begin((pod) => (isBuildPod(pod) ? { ends: 'never' } : passes))
    const { client, reach, pods, quiet, started, proxy, namespace } = scene
    const { metadata } = await client.create(Job, job('a', built))
    await reach({
      phase: 'Building',
      buildStatus: { phase: 'Running', buildName: 'a-build', strategy: 'tekton' },
    })
    await expect.poll(started).toEqual(['a-build-build-pod'])
    await quiet()
    expect(proxy.count({ verb: 'create', resource: 'pods' })).toBe(0)

    await pods.end(pods.started[0], builds)
    const imageReference = `registry.test/${namespace}-a@${digest}`
    await reach({
      phase: 'Succeeded',
      buildStatus: { phase: 'Complete', imageReference, commit, duration: expect.any(String) },
    })
    expect((await client.get(Pod, 'a-validation')).spec.containers[0].image).toBe(imageReference)
    expect((await client.get(PipelineRun, 'a-build')).metadata.ownerReferences).toMatchObject([
      { uid: metadata.uid },
    ])
    const phases = proxy
      .requests({ verb: 'apply', subresource: 'status' })
      .map(({ body }) => body.status.phase)
    expect(phases.filter((phase, at) => phase !== phases[at - 1]).join(' ')).toBe(
      'Initializing Building BuildComplete ValidationRunning Succeeded',
    )
  })

  test('a lost build is retried, and only its success gives the count back', async () => {
    const lostClone = { containers: { 'step-fetch': { exitCode: 1, log: 'Could not resolve host: git\n' } } }
    const outcomes = [{ ends: 'eviction' }, lostClone, builds, { ends: 'eviction' }, passes]
    const { client, reach, quiet, clock, started } = await begin(() => outcomes.shift())
    await client.create(Job, job('a', built))
    for (const [status, wait] of [
      [{ phase: 'Building', retryCount: 1 }, '1m'],
      [
        {
          phase: 'Building',
          retryCount: 2,
          buildStatus: { message: expect.stringContaining('resolve host') },
        },
        '2m',
      ],
      [{ phase: 'ValidationRunning', retryCount: 1 }, '1m'],
    ]) {
      await reach(status)
      await quiet()
      await clock.advance(wait)
    }
    await reach({ phase: 'Succeeded' })
    expect(started().filter((name) => name.includes('validation'))).toEqual([
      'a-validation-3',
      'a-validation-4',
    ])
  })

  test('after a wait for quota, a build has all of its timeout', async () => {
    const { client, reach, quiet, clock, until, status } = await begin(() => ({ ends: 'never' }))
    await client.create(ResourceQuota, { metadata: { name: 'none' }, spec: { hard: { pods: '0' } } })
    await expect.poll(async () => (await client.get(ResourceQuota, 'none')).status.hard).toBeDefined()
    await client.create(Job, job('a', built))
    await until(Job, 'a', 'Capacity')
    await quiet()
    await clock.advance('1h')
    await client.delete(ResourceQuota, 'none')
    await reach({ buildStatus: { phase: 'Running' }, retryCount: 0 })
    await quiet()
    await clock.advance('15m')
    await quiet()
    expect(await status()).toMatchObject({ phase: 'Building' })
  })

  test.each([
    ['passes', 2, { phase: 'Succeeded' }],
    ['lasts', 99, { phase: 'Failed', message: expect.stringMatching(/timeout of 3m.*connection refused/) }],
  ])("an outage of the builder's registry that %s spends no attempt", async (_, failures, ending) => {
    const down = { waiting: 'ImagePullBackOff', message: 'dial tcp: connection refused' }
    const { client, clock, status, proxy } = await begin((pod) =>
      !isBuildPod(pod) ? passes : failures-- > 0 ? down : builds,
    )
    await client.create(Job, job('a', { podConfig: { buildConfig: { enabled: true, timeout: '3m' } } }))
    const passTime = async () => {
      if ((await status())?.message?.includes('cannot start yet')) await clock.advance('20s')
      return status()
    }
    await expect.poll(passTime).toMatchObject(ending)
    const counts = proxy.requests({ subresource: 'status' }).map(({ body }) => body.status.retryCount)
    expect(new Set(counts)).toEqual(new Set([0]))
  })

  test('a build that hangs is stopped at its timeout', async () => {
    const { client, reach, quiet, clock, until, untilGone } = await begin(() => ({ ends: 'never' }))
    await client.create(Job, job('a', built))
    await reach({ buildStatus: { phase: 'Running' } })
    await quiet()
    await clock.advance('16m')
    await until(Job, 'a', 'BuildTimeout')
    await reach({ phase: 'Failed', buildStatus: { phase: 'Failed' }, completionTime: expect.any(String) })
    await untilGone(PipelineRun, 'a-build')
  })

  test('a job that is made again under its name gets a build of its own, and the old one goes', async () => {
    const { client, reach, skipRetryWaits, untilGone } = await begin()
    skipRetryWaits()
    await cluster.restartControllerManager()
    await client.create(Job, job('a', built))
    await reach({ phase: 'Succeeded' })
    await client.delete(Job, 'a')
    const { metadata } = await client.create(Job, job('a', built))
    await reach({ phase: 'Succeeded' })
    expect((await client.get(PipelineRun, 'a-build')).metadata.ownerReferences).toMatchObject([
      { uid: metadata.uid },
    ])
    await client.delete(Job, 'a')
    await untilGone(PipelineRun, 'a-build')
    await untilGone(Pod, 'a-validation')
  })

  test("Tekton's own CRDs keep every field of the run, its pipeline and its task", async () => {
    const { client, reach, proxy, kubeconfig } = await begin()
    await installTektonCrds(kubeconfig, [Pipeline, Task])
    const podConfig = { ...built.podConfig, nodeSelector: { disk: 'ssd' }, tolerations: [{ key: 'gpu' }] }
    await client.create(Job, job('a', { podConfig }))
    await reach({ phase: 'Succeeded' })

    const { spec } = proxy.requests({ verb: 'create', resource: 'pipelineruns' })[0].body
    // A run's schema leaves its inline parts unchecked, so they are offered as objects of their own too.
    for (const [kind, sent] of [
      [PipelineRun, spec],
      [Pipeline, spec.pipelineSpec],
      [Task, spec.pipelineSpec.tasks[0].taskSpec],
    ]) {
      const kept = await client.create(kind, { metadata: { name: 'copy' }, spec: sent }, { dryRun: true })
      expect(kept.spec).toEqual(sent)
    }
  })
})
