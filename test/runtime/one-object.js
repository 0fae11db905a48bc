// Prints, as JSON, the files of dist that are loaded, and the functions of each that run when one new object gets one
// child and a status.
// Usage: node test/runtime/one-object.js KUBECONFIG NAMESPACE, with the Widget CRD installed.
import { execFileSync } from 'node:child_process'
import { Session } from 'node:inspector/promises'
import { setImmediate } from 'node:timers/promises'

const session = new Session()
session.connect()
await session.post('Profiler.enable')
await session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: false })

const { z } = await import('zod')
const { createManager, defineController, defineResource } = await import('evenkeel')
const { ConfigMap } = await import('evenkeel/kinds')
const { createLogger } = await import('evenkeel/observe')
const [kubeconfig, namespace] = process.argv.slice(2)
const names = { group: 'test.evenkeel.dev', version: 'v1', kind: 'Widget' }
const text = z.object({ text: z.string() })
const manager = createManager({
  kubeconfig,
  namespaces: [namespace],
  log: createLogger({ level: 'error' }),
  controllers: [
    defineController(defineResource({ ...names, spec: text, status: text }), {
      owns: [ConfigMap],
      async reconcile({ metadata: { name }, spec }, ctx) {
        await ctx.apply(ConfigMap, { metadata: { name }, data: spec })
        return { status: spec }
      },
    }),
  ],
})
await manager.start()

// Another process creates the object, so that its client is not counted.
const atStart = await session.post('Profiler.takePreciseCoverage')
const create = `import { createClient, defineKind } from 'evenkeel'
await createClient(${JSON.stringify({ kubeconfig, namespace })})
  .create(defineKind(${JSON.stringify(names)}), { metadata: { name: 'a' }, spec: { text: 'a' } })`
execFileSync(process.execPath, ['--input-type=module', '--eval', create])
const reconciles = manager.registry.getSingleMetric('controller_runtime_reconcile_total')
while (!(await reconciles.get()).values.some(({ value }) => value > 0)) await setImmediate()
const { result } = await session.post('Profiler.takePreciseCoverage')
await manager.abort()

const fileOf = (url) => /^(?!.*node_modules).*\/dist\/(.*)\.c?js$/.exec(url)?.[1]
const loaded = [...atStart.result, ...result].flatMap(({ url }) => fileOf(url) ?? [])
const ran = result.flatMap(({ url, functions }) => {
  const file = fileOf(url)
  const called = functions.filter(({ ranges }) => ranges[0].count > 0).map(({ functionName }) => functionName)
  return file && called.length > 0 ? [[file, called]] : []
})
console.log(JSON.stringify({ loaded, ran: Object.fromEntries(ran) }))
