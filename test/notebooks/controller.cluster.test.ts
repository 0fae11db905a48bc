import { ConfigMap, Pod } from 'evenkeel/kinds'
import { createNotebookControllers, NotebookValidationJob as Job } from 'evenkeel/notebooks'
import { faults, installCrds, type PodScript } from 'evenkeel/testing'
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { readSettings } from '../../src/notebooks/settings.js'
import { validationPod } from '../../src/notebooks/manifests/validation-pod.js'
import { samples } from '../support/requires.js'
import { metric } from '../support/scene.js'
import { job } from './support/documents.js'
import { startPodScene, startScriptedScene } from './support/scene.js'
import { passes, reported } from './support/scripted.js'

const errors = 'notebook_validation_reconciliation_errors_total'
const verdicts = 'notebook_validation_verdicts_total'
const statusWrite = { verb: 'apply', subresource: 'status' } as const
const podCreation = { verb: 'create', resource: 'pods' } as const

async function begin(script: PodScript = () => passes) {
  const scene = await startScriptedScene(script)
  const restart = () => scene.start(createNotebookControllers({ env: {} }))
  return { ...scene, restart, manager: await restart() }
}

describe('a job', () => {
  test('goes through its phases, and leaves only its ended pod, which it owns', async () => {
    const { create, until, status, proxy, client, namespace, events, quiet } = await begin()
    const { metadata } = await create()
    await until(Job, 'a', 'Ready')

    const phases = proxy.requests(statusWrite).map(({ body }) => body.status.phase)
    expect([...new Set(phases)]).toEqual(['Initializing', 'ValidationRunning', 'Succeeded'])
    expect(await status()).toMatchObject({
      message: 'All is well.',
      retryCount: 0,
      validationPodName: 'a-validation',
      startTime: expect.any(String),
      completionTime: expect.any(String),
      results: [{ cellIndex: 0, status: 'Success' }],
      conditions: expect.arrayContaining([
        expect.objectContaining({ type: 'ValidationComplete', status: 'True' }),
      ]),
    })
    expect((await client.get(Pod, 'a-validation')).metadata.ownerReferences).toMatchObject([
      { uid: metadata.uid },
    ])
    expect(await client.list(ConfigMap, { namespace, selector: 'notebookvalidationjob' })).toEqual([])
    await quiet()
    await expect.poll(events).toContain('Normal ValidationSucceeded: All is well.')
  })

  test.each([
    ['Succeeded', 'Ready', passes],
    ['Failed', 'Stalled', reported({ outcome: 'failed', reason: 'CellFailed', message: 'Cell 0 failed' }, 1)],
  ])('stays %s through an edit, the loss of its pod and a restart', async (phase, state, outcome) => {
    const { create, until, status, client, manager, restart, started } = await begin(() => outcome)
    await create()
    const standing = await until(Job, 'a', state)
    const { completionTime, message } = await status()
    await manager.abort()
    await client.delete(Pod, 'a-validation')
    await client.patch(Job, 'a', { spec: { notebook: { path: '../bad.ipynb' } } })
    await restart()
    expect(await until(Job, 'a', state)).toEqual(standing)
    expect(await status()).toMatchObject({ phase, completionTime, message, retryCount: 0 })
    expect(started()).toEqual(['a-validation'])
  })

  test('starts again when its spec changes before it ends, and stops the old pod', async () => {
    const { create, reach, client, untilGone } = await begin((pod) =>
      pod.spec.containers[0].image === 'fixed:1' ? passes : { ends: 'never' },
    )
    await create()
    await reach({ message: expect.stringContaining('is running') })
    await client.patch(Job, 'a', { spec: { podConfig: { containerImage: 'fixed:1' } } })
    await reach({ phase: 'Succeeded', validationPodName: 'a-validation-2', retryCount: 0 })
    await untilGone(Pod, 'a-validation')
  })

  test('may have a name of 253 characters, or a phase of an older controller', async () => {
    const { create, until, client, manager, restart } = await begin()
    const long = `${'x'.repeat(50)}.${'y'.repeat(202)}`
    await manager.abort()
    await create({}, long)
    await create()
    await client.patch(Job, 'a', { status: { phase: 'Running' } }, { subresource: 'status' })
    await restart()
    for (const name of [long, 'a']) await until(Job, name, 'Ready')
  })

  test('fails at once, with no pod, for a field that its verdict would depend on', async () => {
    const { create, until, status, started } = await begin()
    await create({ modelValidation: { platform: 'kserve' } })
    await create({ validationConfig: { level: 'staging' } }, 'b')
    expect(await until(Job, 'a', 'Stalled')).toMatchObject({
      message: expect.stringContaining('modelValidation'),
    })
    await until(Job, 'b', 'Ready')
    expect((await status('b')).conditions).toContainEqual(
      expect.objectContaining({
        type: 'UnsupportedFields',
        message: 'Not acted on: spec.validationConfig.level.',
      }),
    )
    expect(started()).toEqual(['b-validation'])
  })

  test.each([
    ['runs', { ends: 'never' }, 'is running', '45s'],
    ['cannot start', { waiting: 'CreateContainerConfigError', message: 'secret "db" not found' }, '"db"', 0],
  ] as const)('times out while its pod %s, and the pod is stopped', async (_, outcome, cause, grace) => {
    const { create, reach, clock, quiet, status, until, untilGone } = await begin(() => outcome)
    await create({ timeout: '10m' })
    await reach({ message: expect.stringContaining(cause) })
    await quiet()
    await clock.advance('599s')
    await clock.advance(grace)
    await quiet()
    expect(await status()).toMatchObject({ phase: 'ValidationRunning' })
    await clock.advance('1s')
    expect(await until(Job, 'a', 'ExecutionTimeout')).toMatchObject({
      message: expect.stringContaining(cause),
    })
    await untilGone(Pod, 'a-validation')
  })
})

describe('a finished job', () => {
  const fails = reported(
    {
      outcome: 'failed',
      reason: 'CellFailed',
      message: 'No',
      results: [{ cellIndex: 0, status: 'Failure' }],
    },
    1,
  )
  const endings = [
    ['passed', passes],
    ['failed', fails],
    ['error', { ends: 'eviction' }],
  ] as const

  test.each(endings)(
    'that has %s runs once more for each new value of its annotation',
    async (verdict, outcome) => {
      let next = outcome
      const scene = await begin(() => next)
      const { create, reach, client, manager, status, quiet, poke, namespace, skipRetryWaits, started } =
        scene
      const rerun = (value) =>
        client.patch(Job, 'a', { metadata: { annotations: { 'mlops.dev/rerun': value } } })
      skipRetryWaits()
      await create()
      await reach({ completionTime: expect.any(String) })
      await quiet()
      expect(await client.list(ConfigMap, { namespace, selector: 'notebookvalidationjob' })).toEqual([])
      expect(await metric(manager, verdicts, { verdict })).toBe(1)
      const before = started().length

      next = { ends: 'never' }
      await rerun('1')
      await reach({
        phase: 'ValidationRunning',
        retryCount: 0,
        message: expect.stringContaining('is running'),
      })
      expect(Object.keys(await status())).not.toEqual(expect.arrayContaining(['results']))
      expect((await status()).completionTime).toBeUndefined()
      await scene.pods.end(scene.pods.started.at(-1), passes)
      await reach({ phase: 'Succeeded' })
      await poke()
      await quiet()
      expect(started()).toHaveLength(before + 1)

      next = passes
      await rerun('2')
      await expect.poll(() => metric(manager, verdicts)).toBe(3)
      expect(await client.list(Pod, { namespace })).toHaveLength(1)
    },
  )

  test.each(endings)('that has %s expires, across a restart', async (_, outcome) => {
    const { create, reach, client, manager, restart, quiet, clock, untilGone, skipRetryWaits, status } =
      await begin(() => outcome)
    skipRetryWaits()
    // Shorter than the resync, whose reconcile would run while the clock jumps.
    await create({ ttlSecondsAfterFinished: 600 })
    await create({}, 'kept')
    await reach({ completionTime: expect.any(String) })
    await expect.poll(() => status('kept')).toHaveProperty('completionTime')
    await quiet()
    await clock.advance(Date.parse((await status()).completionTime) + 599_000 - clock.now())
    await quiet()
    expect(await status()).toBeDefined()
    await clock.advance('1s')
    await untilGone(Job, 'a')

    await manager.abort()
    await client.patch(Job, 'kept', { spec: { ttlSecondsAfterFinished: 60 } })
    await restart()
    await untilGone(Job, 'kept')
  })

  test('is counted and timed once, though its last status write meets conflicts', async () => {
    const { create, reach, proxy, manager, pods, clock, quiet, skipRetryWaits } = await begin(() => ({
      ends: 'never',
    }))
    await create()
    await reach({ message: expect.stringContaining('is running') })
    await quiet()
    await clock.advance('100s')
    proxy.inject(statusWrite, faults.conflict(), { times: 5 })
    skipRetryWaits()
    await pods.end(pods.started[0], passes)
    await reach({ phase: 'Succeeded' })
    await quiet()
    const text = await manager.registry.metrics()
    expect(text).toContain(`${verdicts}{verdict="passed"} 1\n`)
    expect(text).toContain('notebook_validation_duration_seconds_bucket{le="60",verdict="passed"} 0\n')
    expect(text).toContain('notebook_validation_duration_seconds_count{verdict="passed"} 1\n')
  })
})

describe('errors', () => {
  test.each([
    ['conflict', statusWrite, faults.conflict()],
    ['conflict', podCreation, faults.conflict()],
    ['transient', podCreation, faults.timeout()],
    ['transient', podCreation, faults.unavailable()],
  ])('a lasting %s on %j spends nothing, and is tried again after a minute', async (type, match, fault) => {
    const { create, proxy, manager, status, reach, logs, skipRetryWaits } = await begin()
    const rule = proxy.inject(match, fault)
    await create()
    skipRetryWaits()
    const requeues = () => logs.filter(({ msg }) => msg === 'Requeued, with no attempt spent')
    await expect.poll(() => requeues().length).toBeGreaterThan(5)
    expect(new Set(requeues().map(({ retryInMs }) => retryInMs))).toEqual(new Set([60_000]))
    expect((await status())?.retryCount ?? 0).toBe(0)
    rule.remove()
    await reach({ phase: 'Succeeded', retryCount: 0 })
    expect(await metric(manager, errors, { type })).toBeGreaterThan(5)
  })

  test('an outside event ends the wait after a transient error', async () => {
    const { create, proxy, quiet, reach, poke, started } = await begin()
    const rule = proxy.inject(podCreation, faults.unavailable())
    await create()
    await rule.reached
    await quiet()
    rule.remove()
    expect(started()).toEqual([])
    await poke()
    await reach({ phase: 'Succeeded', retryCount: 0 })
  })

  test('a pod that is evicted every time runs four times, after waits that nothing shortens', async () => {
    const scene = await begin(() => ({ ends: 'eviction' }))
    const { create, reach, clock, quiet, poke, started, until } = scene
    let { manager } = scene
    await create()
    for (const [spent, minutes] of [1, 2, 5].entries()) {
      await reach({ phase: 'ValidationRunning', retryCount: spent + 1 })
      await poke()
      await quiet()
      await manager.abort()
      manager = await scene.restart()
      await quiet()
      await clock.advance(minutes * 60_000 - 1)
      await poke()
      await quiet()
      expect(started()).toHaveLength(spent + 1)
      await clock.advance(1)
    }
    expect(await until(Job, 'a', 'RetriesExhausted')).toMatchObject({
      message: expect.stringContaining('evicted'),
    })
    await reach({
      phase: 'Failed',
      retryCount: 3,
      validationPodName: 'a-validation-4',
      completionTime: expect.any(String),
    })
    expect(started()).toEqual(['a-validation', 'a-validation-2', 'a-validation-3', 'a-validation-4'])
  })

  test('a server error spends no attempt, and keeps the pod whose result it hid', async () => {
    const { create, proxy, reach, skipRetryWaits, started } = await begin()
    proxy.inject({ subresource: 'log' }, faults.status({ code: 500, reason: 'InternalError' }), { times: 1 })
    skipRetryWaits()
    await create()
    await reach({ phase: 'Succeeded' })
    expect(proxy.requests(statusWrite).map(({ body }) => body.status.retryCount)).not.toContain(1)
    expect(started()).toEqual(['a-validation'])
  })

  test('more server errors than it has attempts fail no job, on any of its requests', async () => {
    const { create, proxy, reach, skipRetryWaits, started } = await begin()
    const isWrite = ({ verb }) => verb === 'apply' || verb === 'create'
    const broken = [
      statusWrite,
      (request) => isWrite(request) && request.resource === 'pods',
      (request) => isWrite(request) && request.resource === 'configmaps',
      { subresource: 'log' },
    ].map((match) => proxy.inject(match, faults.status({ code: 500, reason: 'InternalError' }), { times: 5 }))
    skipRetryWaits()
    await create()
    await reach({ phase: 'Succeeded', retryCount: 0 })
    expect(broken.map(({ hits }) => hits)).toEqual([5, 5, 5, 5])
    expect(started()).toEqual(['a-validation'])
  })

  test('a result that cannot be read is retried, and is never a success', async () => {
    const { create, reach, skipRetryWaits } = await begin(() => ({ ...passes, log: 'rotated away\n' }))
    skipRetryWaits()
    await create()
    await reach({ phase: 'Failed', retryCount: 3, message: expect.stringContaining('cannot be read') })
  })

  test('a full quota is waited for, but a missing permission fails at once', async () => {
    const { create, proxy, reach, clock, quiet, until, status } = await begin()
    proxy.inject(podCreation, faults.exceededQuota(), { times: 1 })
    await create()
    await until(Job, 'a', 'Capacity')
    await quiet()
    await clock.advance('5s')
    await reach({ phase: 'Succeeded', retryCount: 0 })

    proxy.inject(podCreation, faults.forbidden())
    await create({}, 'b')
    await until(Job, 'b', 'Stalled')
    expect(await status('b')).toMatchObject({
      phase: 'Failed',
      retryCount: 0,
      message: expect.stringMatching(/forbidden/),
    })
  })
})

describe('the resource', () => {
  test.each([
    [{ volumes: [{ name: 'v' }] }, 'exactly one of'],
    [{ volumes: Array(2).fill({ name: 'v', emptyDir: {} }) }, 'Duplicate'],
    [{ volumeMounts: ['a', 'b'].map((name) => ({ name, mountPath: '/data' })) }, 'Duplicate'],
    [{ buildConfig: { timeout: 'soon' } }, 'timeout'],
  ])('refuses %j', async (podConfig, cause) => {
    const { client, kubeconfig } = await startPodScene()
    await installCrds({ kubeconfig }, [Job])
    await expect(client.create(Job, job('a', { podConfig }))).rejects.toThrow(cause)
  })

  const others = samples('notebook-jobs')
  test.skipIf(others.isMissing)(
    "keeps every field of another project's jobs, and each gives a valid pod",
    async () => {
      const { client, kubeconfig } = await startPodScene()
      await installCrds({ kubeconfig }, [Job])
      // kubectl reads YAML 1.1, where `yes` is a boolean.
      const documents = parseAllDocuments(readFileSync(`${others.folder}/jobs.yaml`, 'utf8'), {
        version: '1.1',
      })
      expect(documents.length).toBeGreaterThan(20)
      for (const { metadata, spec } of documents.map((document) => document.toJS())) {
        const stored = await client.create(Job, { metadata: { name: metadata.name }, spec }, { dryRun: true })
        expect(stored.spec).toMatchObject(spec)
        const pod = validationPod(stored, readSettings({ env: {} }))
        await client.create(
          Pod,
          { ...pod, spec: { ...pod.spec, serviceAccountName: 'default' } },
          { dryRun: true },
        )
      }
    },
  )
})
