import { defineController, TransientError } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { createLogger } from 'evenkeel/observe'
import { expect, test, vi } from 'vitest'
import type { Send } from '../../src/kube/send.js'
import { onePass } from '../../src/testing/preview/one-pass.js'
import { inMemory, newModel } from '../support/in-memory.js'

/** A cluster with a ConfigMap of each name. The pass's requests go through `wrap`. */
async function scene(names: string[], wrap = (send: Send) => send) {
  const model = newModel()
  const { client } = inMemory(model.send)
  for (const name of names) await client.create(ConfigMap, { metadata: { name } })
  const { world, server } = inMemory(wrap(model.send))
  const log = createLogger({ level: 'silent' })
  const isChosen = ({ metadata }) => metadata.name !== 'other' && !metadata.deletionTimestamp
  return { client, options: { world, server, log, isChosen, namespaces: ['n'] } }
}

test('each chosen object is reconciled once, whatever it asks for, and no source starts', async () => {
  const { options } = await scene(['a', 'b', 'other', 'z'])
  const seen = []
  const source = vi.fn()
  const controller = defineController(ConfigMap, {
    sources: [source],
    concurrency: 2,
    async reconcile({ metadata: { name } }) {
      seen.push(name)
      // The others' requeues get their turn meanwhile.
      if (name === 'z') for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate)
      return { requeueAfter: 0 }
    },
  })
  const results = await onePass(controller, options)
  expect([seen, results.length, source.mock.calls]).toEqual([['a', 'b', 'z'], 3, []])
})

test('an object whose deletion begins during the pass is not cleaned up', async () => {
  const { client, options } = await scene(['a', 'b'])
  const name = 'example.com/cleanup'
  await client.patch(ConfigMap, 'b', { metadata: { finalizers: [name] } })
  const cleanup = vi.fn()
  const controller = defineController(ConfigMap, {
    concurrency: 1,
    finalizer: { name, cleanup },
    async reconcile(_, ctx) {
      await client.delete(ConfigMap, 'b')
      await vi.waitUntil(async () => (await ctx.get(ConfigMap, 'b')).metadata.deletionTimestamp)
    },
  })
  const results = await onePass(controller, options)
  expect([results.map(({ error }) => error), cleanup.mock.calls]).toEqual([[undefined], []])
})

test('a pass ends although the API server has gone', async () => {
  let isGone = false
  const refused = Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' })
  const { options } = await scene(
    ['a', 'b', 'c'],
    (send) => (request) => (isGone ? Promise.reject(refused) : send(request)),
  )
  const controller = defineController(ConfigMap, {
    concurrency: 1,
    async reconcile(_, ctx) {
      isGone = true
      await ctx.client.get(ConfigMap, 'a')
      throw new TransientError('The server has answered')
    },
  })
  const errors = (await onePass(controller, options)).map(({ error }) => error)
  expect(errors).toEqual(Array(3).fill(expect.stringContaining('ECONNREFUSED')))
}, 20_000)
