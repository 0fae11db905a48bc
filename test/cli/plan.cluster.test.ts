import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Namespace } from 'evenkeel/kinds'
import { applyManifests, installCrds, startFaultProxy } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { ModuleLoader } from '../../src/loader/module-loader.js'
import tenants from '../../examples/tenant/controller.js'
import { startScene } from '../support/scene.js'
import { Widget } from '../support/widget.js'
import { cli, inRepo } from './support.js'

const release = (body: string, options = '') => `
  import { defineController } from 'evenkeel'
  import { ConfigMap, Deployment, Job, Secret, Service } from 'evenkeel/kinds'
  import { Widget } from '${inRepo('test/support/widget.ts')}'
  export default defineController(Widget, {
    owns: [{ kind: ConfigMap, prune: true }, Deployment, Job, Secret, Service],
    ${options}
    async reconcile({ metadata: { name } }, ctx) {
      const metadata = { name }
      const pod = (image) => ({ metadata: { labels: metadata }, spec: { containers: [{ name: 'app', image }] } })
      const deploy = (image, labels = metadata, options) =>
        ctx.apply(Deployment, { metadata, spec: { selector: { matchLabels: labels }, template: { ...pod(image), metadata: { labels } } } }, options)
      ${body}
    },
  })`
const first = `
  await ctx.apply(Secret, { metadata, stringData: { password: 'old-secret' } })
  await ctx.apply(ConfigMap, { metadata, data: { a: '1' } })
  await deploy('app:1')`

/** Converges widgets under the first release. Every later request goes through a proxy that records it. */
async function deployed(names = ['a', 'b', 'c']) {
  const t = await startScene()
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-plan-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const module = join(folder, 'controller.ts')
  writeFileSync(module, release(first))
  t.skipRetryWaits()
  const manager = await t.start((await new ModuleLoader().begin()(module)).default)
  for (const name of names) await t.client.create(Widget, { metadata: { name }, spec: {} })
  for (const name of names) await t.until(Widget, name, 'Ready')
  await manager.stop()
  const proxy = await startFaultProxy({ kubeconfig: t.kubeconfig })
  onTestFinished(proxy.stop)
  async function plan(source: string, ...flags: string[]) {
    writeFileSync(module, source)
    const result = await cli([
      'plan',
      module,
      `--kubeconfig=${proxy.kubeconfig}`,
      `--watch-namespace=${t.namespace}`,
      ...flags,
    ])
    const isReal = ({ query, body }) => query.dryRun !== 'All' && body?.dryRun?.[0] !== 'All'
    expect(proxy.requests({ verb: 'write' }).filter(isReal)).toEqual([])
    return { ...result, stdout: result.stdout.replaceAll(t.namespace, 'shop') }
  }
  return { ...t, plan }
}

test('a release that changes nothing exits with 0, and one that restarts pods says so first', async () => {
  const { plan } = await deployed()
  expect(await plan(release(first))).toMatchObject({
    code: 0,
    stdout: 'No change after one pass over 3 objects. Nothing was written.\n',
  })

  const next = release(`
    await ctx.apply(Secret, { metadata, stringData: { password: 'new-secret' } })
    await deploy('app:2')`)
  const { code, stdout } = await plan(next)
  expect(code).toBe(1)
  expect(stdout).toBe(
    /^```text\n(3 Deployments[^]*?)^```/m.exec(readFileSync(inRepo('docs/plan.md'), 'utf8'))[1],
  )

  const json = (await plan(next, '--json', '--object', 'wg/b')).stdout
  expect(json).not.toMatch(
    new RegExp(['old-secret', 'new-secret'].flatMap((text) => [text, btoa(text)]).join('|')),
  )
  expect(JSON.parse(json)).toMatchObject({
    objects: 1,
    changes: [
      { action: 'change', kind: 'Secret', name: 'b', restarts: false },
      { action: 'change', kind: 'Deployment', restarts: true, fields: [{ before: 'app:1', after: 'app:2' }] },
      { action: 'delete', kind: 'ConfigMap' },
    ],
  })
})

test('nothing is written, whatever the controller does, and later calls see what earlier ones would do', async () => {
  const { plan } = await deployed(['a'])
  const busy = `${first}
    if (!ctx.dryRun) throw new Error('This would call the cloud')
    ctx.event('Hello', 'there')
    await ctx.saveStatus({ id: 'saved' })
    await ctx.createOnce(Service, { metadata, spec: { clusterIP: 'None' } })
    const extra = await ctx.client.create(ConfigMap, { metadata: { name: 'extra' }, data: { n: '1' } })
    await ctx.client.update(ConfigMap, { ...extra, data: { n: '2' } })
    await ctx.client.patch(ConfigMap, name, [{ op: 'add', path: '/data/b', value: '2' }])
    await ctx.patch(ConfigMap, name, { data: { c: '3' } })
    await ctx.client.delete(Secret, name)
    await deploy('app:1', { other: 'selector' }, { recreate: true })
    const seen = [await ctx.get(ConfigMap, name), await ctx.client.get(ConfigMap, 'extra'), await ctx.get(Secret, name)]
    return { status: { text: JSON.stringify(seen.map((each) => each?.data)) } }`
  const { changes, unfinished } = JSON.parse(
    (await plan(release(busy, `finalizer: { name: 'example.com/f', cleanup() {} },`), '--json')).stdout,
  )
  expect(unfinished).toEqual([])
  expect(changes.map(({ action, kind, name }) => `${action} ${kind} ${name}`).sort()).toEqual([
    'change ConfigMap a',
    'change Widget a',
    'create ConfigMap extra',
    'create Service a',
    'delete Secret a',
    'replace Deployment a',
  ])
  const widget = Object.fromEntries(
    changes.find(({ kind }) => kind === 'Widget').fields.map(({ path, after }) => [path, after]),
  )
  expect(widget).toMatchObject({
    'metadata.finalizers': ['example.com/f'],
    'status.id': 'saved',
    'status.text': '[{"a":"1","b":"2","c":"3"},{"n":"2"},null]',
  })
})

test('it says where a pass stopped, and what the server would refuse', async () => {
  const { plan } = await deployed(['a', 'b'])
  const { code, stdout } = await plan(
    release(`${first}
      if (name === 'b') await deploy('app:1', { other: 'selector' })
      const template = { spec: { ...pod('migrate:2').spec, restartPolicy: 'Never' } }
      await ctx.ready(await ctx.runJob({ metadata, spec: { template } }))
      await deploy('app:2')`),
  )
  expect(code).toBe(1)
  expect(stdout).toContain('1 Job would be created')
  expect(stdout).toMatch(
    /1 Widget stopped at a child that is not ready, so what follows is unknown\n {2}shop\/a: Job a-1-/,
  )
  expect(stdout).toMatch(
    /1 Widget met an error, so what follows is unknown\n {2}shop\/b: .*field is immutable/,
  )
  expect(stdout).not.toContain('app:2')
})

test('children in a namespace that does not exist yet are planned too', async () => {
  const t = await startScene()
  await installCrds(t, [tenants])
  const [{ kind, object }] = await applyManifests(t, [
    {
      apiVersion: 'example.com/v1',
      kind: 'Tenant',
      metadata: { name: t.namespace },
      spec: { environments: ['live'] },
    },
  ])
  onTestFinished(() => t.client.delete(kind, object))
  const args = ['plan', 'examples/tenant/controller.ts', `--kubeconfig=${t.kubeconfig}`]
  const { stdout } = await cli([...args, `--object=tenant/${t.namespace}`])
  expect(stdout).toMatch(
    /1 Namespace would be created[^]*1 ResourceQuota would be created[^]*spec.hard.pods: "10"/,
  )
  expect(await t.client.get(Namespace, `${t.namespace}-live`)).toBeUndefined()

  for (const [name, fix] of [
    ['tenant', 'Write KIND/NAME'],
    ['pod/a', 'Use one of: Tenant'],
    ['tenant/absent', 'There is no tenant/absent'],
  ])
    expect(await cli([...args, `--object=${name}`])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(fix),
    })
})

test('a replacement shows only what it sets, differing values name their objects, and a wrong namespace is refused', async () => {
  const { plan } = await deployed(['a', 'b'])
  const body = `${first.replace("deploy('app:1')", "deploy('app:' + name, { other: 'x' }, { recreate: true })")}`
  const { stdout } = await plan(release(body, "finalizer: { name: 'example.com/f', cleanup() {} },"))
  expect(stdout).toContain('"app:1" → "app:b" (in shop/b)')
  expect(stdout).toContain('2 Widgets would change: `finalizers` changes')
  expect(stdout).not.toContain('dnsPolicy')
  const { code, stderr } = await plan(release(first), '--watch-namespace=misspelt')
  expect([code, stderr]).toEqual([2, expect.stringContaining('no namespace misspelt')])
})

test('a call outside the cluster is refused and named, even if it is caught, unless it is allowed', async () => {
  const { plan } = await deployed(['a', 'b'])
  let calls = 0
  const service = createServer((_, response) => response.end(String(++calls))).listen(0, '127.0.0.1')
  await once(service, 'listening')
  onTestFinished(() => void service.close())
  const address = `127.0.0.1:${(service.address() as AddressInfo).port}`
  const calling = release(`await fetch('http://${address}').catch(() => {}); ${first}`)

  const refused = await plan(calling)
  expect(refused.code).toBe(1)
  expect(refused.stdout).toContain(
    `Connections to ${address} were refused, so what follows them is unknown\n  from Widget shop/a, Widget shop/b\n`,
  )
  const atLoad = await plan(`await fetch('http://${address}'); ${release(first)}`)
  expect(atLoad).toMatchObject({ code: 2, stderr: expect.stringContaining('the top level of a module') })
  expect(calls).toBe(0)

  expect(await plan(calling, '--allow-outside')).toMatchObject({ code: 0 })
  expect(calls).toBe(2)
})

test("it reads outside resources and shows their changes, and why shows each one's id", async () => {
  const t = await startScene()
  const calls: string[] = []
  const service = createServer(({ url = '' }, response) => {
    calls.push(url)
    response.end(JSON.stringify({ text: 'first', password: 'old-secret', note: 'older-secret' }))
  }).listen(0, '127.0.0.1')
  await once(service, 'listening')
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-plan-'))
  onTestFinished(() => (service.close(), rmSync(folder, { recursive: true })))
  const module = join(folder, 'controller.ts')
  const write = (body: string) =>
    writeFileSync(
      module,
      `import { defineController, defineOutside } from 'evenkeel'
      import { Widget } from '${inRepo('test/support/widget.ts')}'
      const call = async (name) => (await fetch('http://127.0.0.1:${(service.address() as AddressInfo).port}/' + name)).json()
      const user = defineOutside(Widget, {
        name: 'user', create: (_, { key }) => call('create').then(() => key + '-id'),
        read: () => call('read'), update: () => call('update'), delete: () => call('delete'),
      })
      export default defineController(Widget, { outside: [user], async reconcile({ spec }, ctx) { ${body} } })`,
    )
  write(`for (const key of 'xy') await ctx.ensure(user, { text: spec.text }, { key })`)
  const manager = await t.start((await new ModuleLoader().begin()(module)).default)
  await t.client.create(Widget, { metadata: { name: 'a' }, spec: {} })
  await t.until(Widget, 'a', 'Ready')
  await manager.stop()
  const access = `--kubeconfig=${t.kubeconfig}`
  const why = await cli(['why', 'widget', 'a', access, `--namespace=${t.namespace}`])
  expect(why.stdout).toMatch(/Outside +user\/x: x-id; last call: create, .* ago\n +user\/y: y-id;/)

  calls.length = 0
  write(`await ctx.ensure(user, { note: spec.text, password: 'new-secret' }, { key: 'x' })
    await ctx.ensure(user, undefined, { key: 'y' })
    await ctx.ensure(user, { text: spec.text }, { key: 'z' })`)
  const { stdout } = await cli(['plan', module, access, `--watch-namespace=${t.namespace}`])
  for (const part of [
    `1 outside user would be deleted\n  ${t.namespace}/a/y\n`,
    `  ${t.namespace}/a/x\n  ~ desired.note: "(hidden)" → "first"\n  ~ desired.password: "(hidden)" → "(hidden)"\n`,
    `1 outside user would be created\n  ${t.namespace}/a/z\n  + desired.text: "first"\n`,
  ])
    expect(stdout).toContain(part)
  expect(stdout).not.toMatch(/secret|nonce|refused/)
  expect(calls).toEqual(['/read', '/read'])
})
