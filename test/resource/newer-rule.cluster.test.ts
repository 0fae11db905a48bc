import { defineController, defineResource } from 'evenkeel'
import { installCrds } from 'evenkeel/testing'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { startScene } from '../support/scene.js'

test.each([
  ['Tank', 'self.spec.litres < 50 // the largest that is sold'],
  ['Barrel', "self.metadata.name != 'old' && self.spec.litres < 50"],
])(
  'a %s that breaks a newer rule on the whole object keeps its status, and can be deleted',
  async (kind, rule) => {
    const { client, kubeconfig, start, until, untilGone } = await startScene()
    const define = (rules) =>
      defineResource({
        group: 'newer.example.com',
        version: 'v1',
        kind,
        spec: z.object({ litres: z.int() }),
        rules,
      })
    const [before, after] = [define(undefined), define([{ rule }])]
    const finalizer = { name: 'newer.example.com/drain', cleanup() {} }
    await installCrds({ kubeconfig }, [before])
    await client.create(before, {
      metadata: { name: 'old', finalizers: [finalizer.name] },
      spec: { litres: 90 },
    })

    await installCrds({ kubeconfig }, [after])
    const create = () =>
      client
        .create(after, { metadata: { name: 'new' }, spec: { litres: 90 } }, { dryRun: true })
        .catch(String)
    await expect.poll(create).toContain(`failed rule: ${rule}`)
    await expect(client.patch(after, 'old', { spec: { litres: 80 } })).rejects.toThrow('failed rule')

    await start(defineController(after, { reconcile() {}, finalizer }))
    await until(after, 'old', 'Ready')
    await client.delete(after, 'old')
    await untilGone(after, 'old')
  },
)
