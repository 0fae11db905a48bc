import { randomBytes } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, CustomResourceDefinition } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { startScene } from '../../support/scene.js'

/** A Parent and its Child, settled at v1alpha1. Another user has applied a label to each. */
async function settleAtOldVersion() {
  const t = await startScene()
  const group = `${randomBytes(4).toString('hex')}.test.evenkeel.dev`
  const at = (version: string, versions?: string[]) => {
    const fields = { spec: z.object({ size: z.int() }), status: z.object({ size: z.int() }) }
    const [Parent, Child] = ['Parent', 'Child'].map((kind) =>
      defineResource({ group, version, versions, kind, ...fields }),
    )
    const controller = defineController(Parent, {
      owns: [Child, ConfigMap],
      finalizer: { name: `${group}/cleanup`, cleanup() {} },
      async reconcile({ metadata: { name }, spec }, ctx) {
        await ctx.apply(Child, { metadata: { name }, spec })
        await ctx.createOnce(ConfigMap, { metadata: { name: 'once' } })
        if (version === 'v1alpha1') await ctx.apply(ConfigMap, { metadata: { name: 'no-longer-applied' } })
        return { status: spec }
      },
    })
    return { Parent, Child, controller, kinds: [Parent, Child] }
  }
  const old = at('v1alpha1')
  await installCrds(t, old.kinds)
  const manager = await t.start(old.controller)
  await t.client.create(old.Parent, { metadata: { name: 'a' }, spec: { size: 1 } })
  await t.until(old.Parent, 'a', 'Ready')
  await manager.stop()
  for (const kind of old.kinds)
    await t.client.apply(kind, { metadata: { name: 'a', labels: { team: 'x' } } }, { fieldManager: 'gitops' })

  const both = at('v1', ['v1alpha1'])
  await installCrds(t, both.kinds)
  const entriesOf = async (kind) => (await t.client.get(kind, 'a')).metadata.managedFields
  return { ...t, group, at, both, entriesOf }
}

test('our entries move to the new version, although nothing else has changed', async () => {
  const { start, both, entriesOf, group } = await settleAtOldVersion()
  await start(both.controller)
  for (const kind of both.kinds) {
    const versionsOfOurApplies = async () =>
      (await entriesOf(kind))
        .filter(({ manager, operation }) => manager.startsWith('evenkeel/') && operation === 'Apply')
        .map(({ apiVersion }) => apiVersion)
    await expect.poll(async () => new Set(await versionsOfOurApplies())).toEqual(new Set([`${group}/v1`]))
  }
})

test('every child follows its owner to the new version, even while the owner is paused', async () => {
  const { start, both, client, group } = await settleAtOldVersion()
  await client.patch(both.Parent, 'a', { metadata: { annotations: { 'evenkeel.dev/paused': 'true' } } })
  await start(both.controller)
  for (const [kind, name] of [
    [both.Child, 'a'],
    [ConfigMap, 'once'],
    [ConfigMap, 'no-longer-applied'],
  ])
    await expect
      .poll(async () => (await client.get(kind, name)).metadata.ownerReferences)
      .toMatchObject([{ apiVersion: `${group}/v1` }])
})

test("status and children are still written once a version that anyone's entries name is removed", async () => {
  const t = await settleAtOldVersion()
  const { Parent, Child, kinds, controller } = t.at('v1')
  await t.client.patch(Parent, 'a', { spec: { size: 2 } })
  for (const { plural } of kinds) {
    const patch = { status: { storedVersions: ['v1'] } }
    await t.client.patch(CustomResourceDefinition, `${plural}.${t.group}`, patch, { subresource: 'status' })
  }
  // The rewrite of a storage migration, which leaves the entries as they are.
  // The garbage collector may delete a child whose reference names a version that has gone.
  const [reference] = (await t.client.get(Child, 'a')).metadata.ownerReferences
  await t.client.patch(Child, 'a', {
    metadata: { ownerReferences: [{ ...reference, apiVersion: Parent.apiVersion }] },
  })
  await installCrds(t, kinds)
  const tryApply = (kind) =>
    t.client
      .apply(kind, { metadata: { name: 'a', labels: { try: 'x' } } }, { dryRun: true })
      .then(() => 'applied', String)
  for (const kind of kinds) await expect.poll(() => tryApply(kind)).toContain('invalid group/version')

  await t.start(controller)
  await expect.poll(async () => (await t.client.get(Parent, 'a')).status.size).toBe(2)
  expect((await t.client.get(Child, 'a')).spec.size).toBe(2)
  for (const kind of kinds) {
    expect(await tryApply(kind)).toBe('applied')
    expect(await t.entriesOf(kind)).toContainEqual(
      expect.objectContaining({
        manager: 'gitops',
        fieldsV1: { 'f:metadata': { 'f:labels': { 'f:team': {} } } },
      }),
    )
  }
  expect(t.logs.filter(({ level }) => level === 'error')).toEqual([])
})
