import { defineController, defineKind, defineOutside, TransientError } from 'evenkeel'
import { ConfigMap, Deployment, Namespace, Pod, Secret } from 'evenkeel/kinds'
import { preview } from 'evenkeel/testing'
import { expect, test } from 'vitest'
import { Widget } from '../support/widget.js'

const a = { metadata: { name: 'a' } }
const summary = ({ writes }) =>
  writes.map(({ verb, object, subresource }) =>
    [verb, object.kind, subresource ?? object.metadata.name].join(' '),
  )
const controller = defineController(Widget, {
  owns: [{ kind: ConfigMap, prune: true }],
  reads: [Secret],
  finalizer: { name: 'example.com/cleanup', cleanup() {} },
  async reconcile({ spec: { text, uses } }, ctx) {
    if (uses && !(await ctx.get(Secret, uses))) throw new TransientError('no Secret')
    await ctx.apply(ConfigMap, { metadata: { name: text }, data: { text } })
    return { status: { text } }
  },
})

test('a preview lists every write, and prunes the child of an earlier one', async () => {
  const first = await preview(controller, a)
  expect(summary(first)).toEqual(['patch Widget a', 'apply ConfigMap first', 'apply Widget status'])
  expect(first).toMatchObject({
    standing: { state: 'Ready' },
    status: { text: 'first', observedGeneration: 1 },
  })

  const existing = first.writes.map(({ object }) => object).slice(1)
  const second = await preview(controller, { ...existing[1], spec: { text: 'second' } }, { existing })
  expect(summary(second)).toEqual(['apply ConfigMap second', 'delete ConfigMap first', 'apply Widget status'])
})

test.each([
  [{ spec: { text: 'unacceptable' } }, [], 'InvalidSpec'],
  [{}, [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'first' } }], 'NotOwned'],
  [{ spec: { uses: 's' } }, [], 'Transient'],
  [{ spec: { uses: 's' } }, [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' } }], 'Reconciled'],
])('%j beside %j stands as %s', async (object, existing, reason) => {
  expect((await preview(controller, { ...a, ...object }, { existing })).standing?.reason).toBe(reason)
})

test('a deleted object is cleaned up', async () => {
  const metadata = {
    name: 'a',
    deletionTimestamp: '2026-01-01T00:00:00Z',
    finalizers: ['example.com/cleanup'],
  }
  const { writes, standing } = await preview(controller, { metadata })
  expect([writes.map(({ object }) => object.metadata.finalizers), standing]).toEqual([[undefined], undefined])
})

test('an existing object needs its kind', async () => {
  await expect(preview(controller, a, { existing: [a] })).rejects.toThrow('needs an apiVersion, a kind')
})

test('a preview waits for a custom child, since it cannot know whether the kind has a status', async () => {
  const Cache = defineKind({ group: 'example.com', version: 'v1', kind: 'Cache' })
  const waiting = defineController(Widget, {
    owns: [{ kind: Cache, ready: true }],
    reconcile: async (_, ctx) => void (await ctx.apply(Cache, a)),
  })
  expect((await preview(waiting, a)).standing?.reason).toBe('WaitingForChild')
})

const deploying = (labels = { app: 'a' }) =>
  defineController(Widget, {
    owns: [Deployment],
    async reconcile({ spec }, ctx) {
      const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: spec.text }] } }
      await ctx.apply(Deployment, { ...a, spec: { selector: { matchLabels: labels }, template } })
    },
  })

test('a child gets its defaults, and the next preview leaves it alone', async () => {
  const [child] = (await preview(deploying(), a)).writes.map(({ object }) => object)
  expect(child).toMatchObject({
    kind: 'Deployment',
    spec: { replicas: 1, strategy: { type: 'RollingUpdate' } },
  })
  const existing = [JSON.parse(JSON.stringify(child))]
  expect(summary(await preview(deploying(), a, { existing }))).toEqual(['apply Widget status'])
})

test('a write that the server would refuse is refused, unless the object was invalid already', async () => {
  const [{ object: child }] = (await preview(deploying(), a)).writes
  const moved = await preview(deploying({ app: 'b' }), a, { existing: [child] })
  expect(moved.standing).toMatchObject({ state: 'Stalled', message: expect.stringContaining('immutable') })

  const { ownerReferences } = child.metadata
  const sketch = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'a', ownerReferences } }
  expect(summary(await preview(deploying(), a, { existing: [sketch] }))).toContain('apply Deployment a')
})

test('reads obey selectors and finalizers, and find nothing that the test did not give', async () => {
  const seen = {}
  const reading = defineController(Widget, {
    reads: [Pod, Namespace],
    async reconcile(_, ctx) {
      const names = (objects) => objects.map(({ metadata }) => metadata.name)
      const running = names(await ctx.client.list(Pod, { fieldSelector: 'status.phase=Running' }))
      for (const name of ['held', 'free']) await ctx.delete(Pod, name)
      const left = names(await ctx.client.list(Pod))
      Object.assign(seen, { running, left, namespaces: await ctx.client.list(Namespace) })
    },
  })
  const pod = (metadata, phase) => ({ apiVersion: 'v1', kind: 'Pod', metadata, status: { phase } })
  const existing = [pod({ name: 'held', finalizers: ['a.b/c'] }, 'Failed'), pod({ name: 'free' }, 'Running')]
  await preview(reading, a, { existing })
  expect(seen).toEqual({ running: ['free'], left: ['held'], namespaces: [] })
})

test('any kind can be written, in any namespace, though the controller does not declare it', async () => {
  const Route = defineKind<{ spec: object }>({ group: 'example.org', version: 'v2', kind: 'Route' })
  const ref = { name: 'r', namespace: 'elsewhere' }
  const routing = defineController(Widget, {
    async reconcile(_, ctx) {
      if (!(await ctx.client.get(Route, ref)))
        await ctx.client.create(Route, { metadata: ref, spec: { to: [1] } })
      await ctx.client.patch(Route, ref, [{ op: 'add', path: '/spec/to/-', value: 2 }])
    },
  })
  const { writes } = await preview(routing, a)
  expect(writes[1]).toMatchObject({ verb: 'patch', object: { kind: 'Route', spec: { to: [1, 2] } } })
})

test('a preview names what the model does not cover', async () => {
  const Scaler = defineKind({ group: 'autoscaling', version: 'v1', kind: 'HorizontalPodAutoscaler' })
  const reconcile = async (_, ctx) => void (await ctx.client.get(Scaler, 'a'))
  await expect(preview(defineController(Widget, { reconcile }), a)).rejects.toThrow(
    'does not model the API autoscaling/v1',
  )
})

test('a retry that status plans for later is previewed now', async () => {
  const status = { retryCount: 1, nextRetryTime: '2999-01-01T00:00:00Z' }
  expect((await preview(controller, { ...a, status })).standing?.state).toBe('Ready')
})

test('a preview does not wait for the rate of an outside resource', async () => {
  const handlers = { create: () => 'id', read: () => ({}), delete() {} }
  const thing = defineOutside(Widget, { name: 'thing', rate: '1/h', ...handlers })
  const reconcile = async (_, ctx) => void (await ctx.ensure(thing, {}))
  const { standing } = await preview(defineController(Widget, { outside: [thing], reconcile }), a)
  expect(standing?.state).toBe('Ready')
})
