import { expect, onTestFinished, test } from 'vitest'
import { defineController, defineOutside } from '../../src/index.js'
import { ConfigMap } from '../../src/kube/kinds.js'
import { createLogger } from '../../src/observe/index.js'
import { managerIn } from '../../src/runtime/manager/manager.js'
import { inMemory, newModel } from '../support/in-memory.js'

const handlers = { create: () => 'id', find: () => undefined, read: () => ({}), delete() {} }
const thing = defineOutside(ConfigMap, { name: 'thing', readsLag: 0, ...handlers })

test.for([
  ['example.com/cleanup', { finalizer: { name: 'example.com/cleanup', cleanup() {} }, reconcile() {} }],
  [
    'evenkeel.dev/outside',
    { outside: [thing], reconcile: async (_, ctx) => void (await ctx.ensure(thing, {})) },
  ],
] as const)('only a deletion that passes over %s is logged as an error', async ([finalizer, options]) => {
  const model = newModel()
  const { world, server, client } = inMemory(model.send)
  // As the real server does, if its DELETE has read the object before this write.
  model.store.subscribe(({ type, after }) => {
    if (after?.metadata.name === 'raced' && after.metadata.finalizers?.length)
      queueMicrotask(() => model.store.remove(type, after))
  })
  const errors: string[] = []
  const log = createLogger({ level: 'error', write: (line) => errors.push(line) })
  const controllers = [defineController(ConfigMap, options)]
  const manager = managerIn(world, server, { controllers, log, namespaces: ['n'] })
  onTestFinished(() => manager.abort())
  await manager.start()

  await client.create(ConfigMap, { metadata: { name: 'plain', finalizers: [finalizer] } })
  await client.delete(ConfigMap, 'plain')
  await expect.poll(() => client.get(ConfigMap, 'plain')).toBeUndefined()
  await client.create(ConfigMap, { metadata: { name: 'raced' } })
  await expect.poll(() => errors).toEqual([expect.stringContaining(`got the finalizer ${finalizer}`)])
  expect(JSON.parse(errors[0]!).object).toBe('n/raced')
})
