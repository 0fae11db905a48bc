import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { defineResource } from 'evenkeel'
import { CustomResourceDefinition } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { startScene } from '../support/scene.js'
import { cli, startCli } from './support.js'

/** Stores objects as v1alpha1. Those with odd numbers have no `managedFields`, as after a restore. */
async function storeAtOldVersion(count: number) {
  const t = await startScene()
  const group = `${randomBytes(4).toString('hex')}.test.evenkeel.dev`
  const at = (version: string, versions?: string[]) =>
    defineResource({ group, version, versions, kind: 'Cache', spec: z.object({ size: z.int() }) })
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-migrate-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const module = join(folder, 'controller.ts')
  writeFileSync(
    module,
    `import { defineController, defineResource } from 'evenkeel'
    export default defineController(defineResource({ group: '${group}', version: 'v1', kind: 'Cache' }), { reconcile() {} })`,
  )
  const Old = at('v1alpha1')
  await installCrds(t, [Old])
  const names = Array.from({ length: count }, (_, index) => `c${index}`)
  for (const [size, name] of names.entries()) {
    await t.client.apply(Old, { metadata: { name }, spec: { size } }, { fieldManager: 'gitops' })
    if (size % 2) await t.client.patch(Old, name, { metadata: { managedFields: [{}] } })
  }
  const storedVersions = async () =>
    (await t.client.get(CustomResourceDefinition, `caches.${group}`)).status.storedVersions
  return { ...t, at, Old, names, storedVersions, args: ['migrate', module, '--kubeconfig', t.kubeconfig] }
}

test('after an interrupted migration and a whole one, the old version can go, and nothing is lost', async () => {
  const { client, at, Old, names, storedVersions, args, ...t } = await storeAtOldVersion(250)
  expect(await cli(args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('as v1alpha1, and not as v1'),
  })
  const New = at('v1', ['v1alpha1'])
  await installCrds(t, [New])

  const interrupted = startCli(args)
  await interrupted.printed('100 of 250')
  interrupted.child.kill('SIGKILL')
  await interrupted.ended

  const second = startCli(args)
  let writes = 0
  for (; second.child.exitCode === null && writes < 5000; writes++)
    await client.patch(New, 'c0', { metadata: { annotations: { writes: String(writes + 1) } } })
  expect(await second.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('all objects (250)') })
  expect(await storedVersions()).toEqual(['v1'])

  // A client that is late to move leaves an entry behind.
  await client.patch(Old, 'c4', { metadata: { labels: { late: 'yes' } } })
  await installCrds(t, [at('v1')])
  await expect
    .poll(() =>
      client.list(Old).then(
        () => 'served',
        () => 'gone',
      ),
    )
    .toBe('gone')
  const sizes = Object.fromEntries(
    (await client.list(New)).map(({ metadata, spec }) => [metadata.name, spec.size]),
  )
  expect(sizes).toEqual(Object.fromEntries(names.map((name, size) => [name, size])))
  expect((await client.get(New, 'c0')).metadata.annotations).toEqual({ writes: String(writes) })
  const resized = { metadata: { name: 'c2' }, spec: { size: 7 } }
  await expect(client.apply(New, resized, { fieldManager: 'other' })).rejects.toThrow(
    'conflict with "gitops"',
  )
  expect((await client.apply(New, resized, { fieldManager: 'gitops' })).spec.size).toBe(7)

  const applyToLate = () => client.apply(New, { metadata: { name: 'c4' }, spec: { size: 4 } })
  await expect(applyToLate()).rejects.toThrow('invalid group/version')
  expect((await cli(args)).code).toBe(0)
  await applyToLate()
})

test('an object that cannot be written is named, and keeps the old version stored', async () => {
  const { client, at, storedVersions, args, ...t } = await storeAtOldVersion(3)
  const New = at('v1', ['v1alpha1'])
  await installCrds(t, [New])
  const rules = [{ rule: "self.metadata.name != 'c2' || oldSelf.spec.size < 0", message: 'it is locked' }]
  await installCrds(t, [defineResource({ ...New.definition, rules })])
  const tryWrite = () =>
    client.patch(New, 'c2', { spec: { size: 9 } }, { dryRun: true }).then(() => '', String)
  await expect.poll(tryWrite).toContain('it is locked')
  expect(await cli(args)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/1 of 3 objects[^]*c2: .*it is locked/),
  })
  expect(await storedVersions()).toEqual(['v1alpha1', 'v1'])
})
