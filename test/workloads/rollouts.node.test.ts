// The rules of readiness, against the real workload controllers, scheduler and kubelet.
import { defineController } from 'evenkeel'
import { DaemonSet, Deployment, Job, Pod, ResourceQuota, StatefulSet } from 'evenkeel/kinds'
import { startCluster, startTestEnv, whyNoNode } from 'evenkeel/testing'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, test, vi } from 'vitest'
import { lacks } from '../support/requires.js'
import { Widget } from '../support/widget.js'

describe.skipIf(lacks(whyNoNode())).concurrent('readiness on the real node', () => {
  let cluster

  beforeAll(async () => {
    cluster = await startCluster({ node: true, onProgress() {} })
    const folder = join(cluster.directory, 'empty')
    mkdirSync(folder)
    for (const [tag, VERSION] of [
      ['1', '1'],
      ['2', '2'],
      ['also-2', '2'],
    ])
      await cluster.node.loadImage({ name: `localhost/app:${tag}`, folder, busybox: true, env: { VERSION } })
  })
  afterAll(() => cluster?.stop())

  /** A container that ignores SIGTERM, and so runs to the end of its grace period. */
  const podSpec = ({
    tag = '1',
    image = `localhost/app:${tag}`,
    command = 'sleep 9999',
    resources = {},
    ...spec
  } = {}) => ({
    terminationGracePeriodSeconds: 1,
    containers: [{ name: 'app', image, command: ['sh', '-c', command], resources }],
    ...spec,
  })
  const workload = ({ pod, ...spec }) => ({
    metadata: { name: 'app' },
    spec: {
      selector: { matchLabels: { app: 'app' } },
      template: { metadata: { labels: { app: 'app' } }, spec: podSpec(pod) },
      ...spec,
    },
  })

  /** Runs a controller that waits for one child, which `make` makes from what the test last gave to `set`. */
  async function scene({ onTestFinished }, kind, make = (given, ctx) => ctx.apply(kind, workload(given))) {
    const env = await startTestEnv(cluster)
    onTestFinished(env.stop)
    const reconcile = async ({ spec }, ctx) => ctx.ready(await make(JSON.parse(spec.text), ctx))
    await env.start(defineController(Widget, { owns: [{ kind, ready: true }], reconcile }))
    // Concurrent tests cannot share expect.poll.
    const waitFor = (check) => vi.waitUntil(check, { interval: 50, timeout: 120_000 })
    return {
      ...env,
      waitFor,
      set: (given) =>
        env.client.apply(Widget, { metadata: { name: 'a' }, spec: { text: JSON.stringify(given) } }),
      is: (wanted: string) => env.until(Widget, 'a', wanted),
      pods: () => env.client.list(Pod, { namespace: env.namespace }),
    }
  }

  test('a Pod is ready only when its new image runs, under whichever name', async (context) => {
    const make = (given, ctx) => ctx.apply(Pod, { metadata: { name: 'app' }, spec: podSpec(given) })
    const t = await scene(context, Pod, make)
    const restarts = async () => (await t.pods())[0].status.containerStatuses[0].restartCount
    for (const [index, tag] of ['1', '2', 'also-2'].entries()) {
      await t.set({ tag, terminationGracePeriodSeconds: 2 }).then(() => t.is('Ready'))
      context.expect(await restarts()).toBe(index)
    }
    await t.set({ image: '127.0.0.1:1/app:3', terminationGracePeriodSeconds: 2 })
    const message = await t.waitFor(async () => /.*pulled/.exec((await t.is('Reconciling')).message)?.[0])
    context.expect(message).toBe('Pod app: image 127.0.0.1:1/app:3 cannot be pulled')
  })

  test('a Deployment waits for a quota past its deadline, and for its terminating pods', async (context) => {
    const t = await scene(context, Deployment)
    await t.client.create(ResourceQuota, { metadata: { name: 'none' }, spec: { hard: { pods: '0' } } })
    await t.waitFor(async () => (await t.client.get(ResourceQuota, 'none')).status?.used)
    const pod = { terminationGracePeriodSeconds: 600 }
    await t.set({ pod, progressDeadlineSeconds: 1 })
    await t.waitFor(async () => /deadline.*quota: none/.test((await t.is('QuotaExceeded')).message))
    await t.client.delete(ResourceQuota, 'none')
    await t.set({ pod }).then(() => t.is('Ready'))

    await t.set({ pod, replicas: 0 })
    await t.waitFor(async () => !(await t.client.get(Deployment, 'app')).status.replicas)
    await t.quiet()
    await t.is('Deployment app: 1 old pod still to stop')
    await t.client.delete(Pod, (await t.pods())[0], { gracePeriodSeconds: 0 })
    context.expect((await t.is('Ready')).state).toBe('Ready')
  })

  test('a StatefulSet is mended after a crash, and waits for minReadySeconds', async (context) => {
    const t = await scene(context, StatefulSet)
    await t.set({ replicas: 2 }).then(() => t.is('Ready'))
    await t.set({ replicas: 2, pod: { command: 'exit 7' } })
    context.expect((await t.is('CrashLoopBackOff')).message).toContain('exit code 7')
    await t.set({ replicas: 2, pod: { tag: '2' } }).then(() => t.is('Ready'))
    context.expect((await t.pods()).map(({ spec }) => spec.containers[0].image.at(-1))).toEqual(['2', '2'])
    await t.set({ replicas: 2, pod: { tag: '2' }, minReadySeconds: 9999 })
    await t.is('StatefulSet app: 0 of 2 available')
  })

  test('a StatefulSet that is rolled back above a partition is ready when the other version has gone', async (context) => {
    const t = await scene(context, StatefulSet)
    const staged = { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } }
    for (const tag of ['1', '2', '1']) {
      await t.set({ ...staged, pod: { tag, terminationGracePeriodSeconds: 2 } }).then(() => t.is('Ready'))
      context.expect((await t.pods()).map(({ spec }) => spec.containers[0].image.at(-1))).toEqual(['1', tag])
    }
  })

  test('a DaemonSet gives the cause of its present spec', async (context) => {
    const t = await scene(context, DaemonSet)
    await t.set({ pod: { priorityClassName: 'absent' } })
    await t.waitFor(async () =>
      (await t.is('FailedCreate')).message.includes('no PriorityClass with name absent'),
    )
    await t.set({ pod: { resources: { requests: { cpu: '999' } } } })
    context.expect((await t.is('Unschedulable')).message).toContain('Insufficient cpu')
    await t.set({}).then(() => t.is('Ready'))
  })

  test('a Job that is refused, has no node or lacks a volume is replaced', async (context) => {
    const make = (given, ctx) => {
      const spec = podSpec({ command: 'true', restartPolicy: 'Never', ...given })
      return ctx.runJob({ metadata: { name: 'app' }, spec: { template: { spec } } })
    }
    const t = await scene(context, Job, make)
    await t.set({ runtimeClassName: 'absent' })
    await t.waitFor(async () =>
      (await t.is('FailedCreate')).message.includes('RuntimeClass "absent" not found'),
    )
    await t.set({ nodeSelector: { disk: 'none' } }).then(() => t.is('Unschedulable'))
    const volumes = [{ name: 'key', secret: { secretName: 'absent' } }]
    const containers = [{ ...podSpec().containers[0], volumeMounts: [{ name: 'key', mountPath: '/key' }] }]
    await t.set({ volumes, containers })
    await t.waitFor(async () => (await t.is('FailedMount')).message.includes('secret "absent" not found'))
    await t.set({}).then(() => t.is('Ready'))
    const jobs = await t.client.list(Job, { namespace: t.namespace })
    context.expect(jobs.filter(({ status }) => status.succeeded)).toHaveLength(1)
  })
})
