import { ConfigMap, Secret } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { gate, widgetScene } from '../support.js'

const good = { metadata: { name: 'good' } }
const bad = { metadata: { name: 'bad' }, data: { 'not a key': '' } }

describe('a write that the server refuses', () => {
  test.each([
    ['nothing awaits it', (ctx) => void ctx.apply(ConfigMap, bad)],
    ['only a then follows it', (ctx) => void ctx.createOnce(ConfigMap, bad).then(() => {})],
    ['it is a call of ctx.client', (ctx) => void ctx.client.create(ConfigMap, bad)],
    [
      'it follows another call in a forEach',
      (ctx) =>
        [bad].forEach(async (each) => (await ctx.apply(ConfigMap, good), await ctx.apply(ConfigMap, each))),
    ],
    [
      'a forEach wraps its error',
      (ctx) =>
        [bad].forEach((each) =>
          ctx.apply(ConfigMap, each).catch((cause) => Promise.reject(new Error(cause.message, { cause }))),
        ),
    ],
    [
      'it fails long before the code returns',
      async (ctx) => {
        void ctx.apply(ConfigMap, bad)
        for (const name of ['one', 'two', 'three']) await ctx.apply(ConfigMap, { metadata: { name } })
      },
    ],
  ])('fails its reconcile although %s', async (_, code) => {
    const t = await widgetScene()
    const listeners = process.listenerCount('unhandledRejection')
    await t.run({ reconcile: (_, ctx) => code(ctx) })
    expect((await t.add().then(() => t.is('Stalled'))).message).toContain('not a key')
    await t.quiet()
    expect(process.listenerCount('unhandledRejection')).toBe(listeners)
  })

  test.each([
    ['a catch', (ctx) => void ctx.apply(ConfigMap, bad).catch(() => {})],
    ['allSettled', async (ctx) => void (await Promise.allSettled([ctx.apply(ConfigMap, bad)]))],
    [
      'a try in a forEach',
      (ctx) =>
        [bad].forEach(async (each) => {
          try {
            await ctx.apply(ConfigMap, each)
          } catch {
            await ctx.apply(ConfigMap, good)
          }
        }),
    ],
    [
      'a handler that comes late',
      async (ctx) => {
        const early = ctx.apply(ConfigMap, bad)
        for (const name of ['one', 'two', 'three']) await ctx.apply(ConfigMap, { metadata: { name } })
        await early.catch(() => {})
      },
    ],
  ])('does not fail it if %s has caught the error', async (_, code) => {
    const t = await widgetScene()
    await t.run({ reconcile: (_, ctx) => code(ctx) })
    await t.add().then(() => t.is('Ready'))
    expect(t.proxy.count({ code: 422, verb: 'apply' })).toBe(1)
  })
})

test('children that a forEach applies one after another are all made, and none is pruned', async () => {
  const t = await widgetScene()
  await t.run({
    owns: [{ kind: ConfigMap, prune: true }],
    reconcile: ({ spec: { text } }, ctx) =>
      ['x', 'y'].forEach(async (name) => {
        await ctx.get(ConfigMap, 'other', { live: true })
        for (const part of [1, 2])
          await ctx.apply(ConfigMap, { metadata: { name: name + part }, data: { text } })
      }),
  })
  await t.add().then(() => t.is('Ready'))
  await t.edit('second').then(() => t.is('Ready'))
  expect(t.writes().filter((write) => write.includes('configmaps'))).toHaveLength(8)
  expect((await t.client.get(ConfigMap, 'y2')).data).toEqual({ text: 'second' })
})

test('a write that begins after its reconcile has ended is refused, and fails the next one', async () => {
  const t = await widgetScene()
  const outside = gate()
  await t.run({
    reconcile: (_, ctx) =>
      [good].forEach(async (each) => (await outside.pass(), await ctx.apply(ConfigMap, each))),
  })
  await t
    .add()
    .then(() => t.is('Ready'))
    .then(t.quiet)
  outside.open()
  expect((await t.is('Retriable')).message).toContain('Await every ctx call')
})

test('the fields of a saveStatus that threw are not stored later', async () => {
  const t = await widgetScene()
  await t.run({
    async reconcile({ spec }, ctx) {
      if (spec.text === 'first') await ctx.saveStatus({ id: 'rolled back' }).catch(() => {})
      await ctx.saveStatus({ text: spec.text })
    },
  })
  t.proxy.inject({ subresource: 'status' }, faults.status({ code: 500, message: 'no' }), { times: 1 })
  await t.add().then(() => t.is('Ready'))
  await t.edit('second').then(() => t.is('Ready'))
  expect((await t.get()).status).not.toHaveProperty('id')
})

test.each([
  [
    'ctx.createOnce',
    (ctx) => ctx.createOnce(Secret, { metadata: { name: 'new' }, strngData: { a: 'b' } }),
    'strngData',
  ],
  ['ctx.patch', (ctx) => ctx.patch(Secret, 'old', { imutable: true }), 'imutable'],
  [
    'ctx.client.create',
    (ctx) => ctx.client.create(Secret, { metadata: { name: 'new', lables: {} } }),
    'lables',
  ],
  ['ctx.client.patch', (ctx) => ctx.client.patch(Secret, 'old', { imutable: true }), 'imutable'],
])('a misspelt field in %s stalls the object, and is named', async (_, call, field) => {
  const t = await widgetScene()
  await t.client.create(Secret, { metadata: { name: 'old' } })
  await t.run({ owns: [Secret], reconcile: async (_, ctx) => void (await call(ctx)) })
  expect((await t.add().then(() => t.is('Stalled'))).message).toContain(field)
  expect(await t.client.get(Secret, 'new')).toBeUndefined()
})

test.each([
  ['a misspelt field', { metadata: { anotations: {} } }, 'unknown field "metadata.anotations"'],
  ['a value of the wrong type', { immutable: 'yes' }, 'Secret.immutable'],
])('a patch of a Secret with %s is refused, and its data is shown nowhere', async (_, patch, cause) => {
  const t = await widgetScene()
  const value = btoa('"a password"')
  await t.client.create(Secret, { metadata: { name: 'old' }, data: { value } })
  await t.run({ owns: [Secret], reconcile: async (_, ctx) => void (await ctx.patch(Secret, 'old', patch)) })
  expect((await t.add().then(() => t.is('Stalled'))).message).toContain(cause)
  await expect.poll(t.events).toHaveLength(1)
  expect(JSON.stringify([await t.get(), await t.events(), t.logs])).not.toContain(value)
})

test('ctx.claim refuses an option, since it would not act on it', async () => {
  const t = await widgetScene()
  await t.run({ reconcile: async (_, ctx) => void (await ctx.claim(ConfigMap, good, { dryRun: true })) })
  await t.add().then(() => t.untilRetryCount(1))
  expect(await t.client.get(ConfigMap, 'good')).toBeUndefined()
})
