import { defineController, defineKind, TransientError } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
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
  expect([writes.map(({ object }) => object.metadata.finalizers), standing]).toEqual([[[]], undefined])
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
