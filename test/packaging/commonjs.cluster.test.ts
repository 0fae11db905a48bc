// A project without "type": "module", on the oldest zod that the peer range admits.
import { cpSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, inject, test } from 'vitest'
import { checkout, compile, installedProject, type Project } from './support/project.js'

// The schemas come first, so their rule is kept only if Evenkeel has been loaded already.
const controller = `
  import { spec } from './schema.js'
  import { defineController, defineResource } from 'evenkeel'
  import { ConfigMap } from 'evenkeel/kinds'
  export const Memo = defineResource({ group: 'commonjs.example.com', version: 'v1', kind: 'Memo', spec })
  export default defineController(Memo, {
    owns: [ConfigMap],
    async reconcile({ metadata: { name }, spec: { text } }, ctx) {
      await ctx.apply(ConfigMap, { metadata: { name }, data: { text } })
    },
  })`
const spec = `
  import { z } from 'zod'
  export const spec = z.object({ text: z.string() }).meta({ rules: [{ rule: "self.text != 'bad'", message: 'no bad text' }] }).extend({})`

let project: Project
beforeAll(async () => {
  project = await installedProject('jest@30')
  rmSync(project.path('node_modules/zod'), { recursive: true })
  cpSync(join(checkout, 'node_modules/zod-oldest'), project.path('node_modules/zod'), { recursive: true })
  project.write('package.json', '{}')
  project.write('src/controller.ts', controller)
  project.write('src/schema.ts', spec)
  project.write('src/named.cts', `export { default } from './controller.js'`)
  const compilerOptions = {
    ...{ module: 'NodeNext', strict: true, skipLibCheck: true },
    ...{ declaration: true, rootDir: 'src', outDir: 'out' },
  }
  await compile(
    project,
    project.write('tsconfig.json', JSON.stringify({ compilerOptions, include: ['src'] })),
  )
  return project.remove
})

test('the oldest zod that the tests use is the oldest that the ranges admit', () => {
  const read = (path: string) => JSON.parse(readFileSync(join(checkout, path), 'utf8'))
  const range = `^${read('node_modules/zod-oldest/package.json').version}`
  expect(read('package.json').peerDependencies.zod).toBe(range)
  expect(read('assets/init/package.json').dependencies.zod).toBe(range)
})

test.each(['out/controller.js', 'out/named.cjs', 'src/named.cts'])(
  '%s loads, with its rule',
  async (module) => {
    const printed = await project.node(['node_modules/evenkeel/dist/cli/main.js', 'crds', module])
    expect(printed).toContain('no bad text')
  },
)

test('require and import give the same copy', async () => {
  const script = `import('evenkeel').then(({ crdOf }) => console.log(crdOf === require('evenkeel').crdOf))`
  expect(await project.node([project.write('both.js', script)])).toBe('true\n')
})

test('Jest, with no configuration, can preview, run and check a controller', async () => {
  const manifest = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'))
  const entries = Object.keys(manifest.exports).filter((name) => manifest.exports[name].require)
  project.write(
    'memo.test.js',
    `const { ConfigMap } = require('evenkeel/kinds')
     const { checkConvergence, preview, startTestEnv } = require('evenkeel/testing')
     const { default: controller, Memo } = require('./out/controller.js')
     const kubeconfig = ${JSON.stringify(inject('kubeconfig'))}
     const memo = { apiVersion: Memo.apiVersion, kind: 'Memo', metadata: { name: 'a' }, spec: { text: 'hi' } }

     test.each(${JSON.stringify(entries)})('loads %s', (name) => {
       expect(Object.keys(require('evenkeel' + name.slice(1)))).not.toEqual([])
     })
     test('previews', async () => {
       expect((await preview(controller, memo)).standing.state).toBe('Ready')
     })
     test('runs', async () => {
       const env = await startTestEnv({ kubeconfig })
       try {
         await env.start(controller)
         await env.client.create(Memo, memo)
         await env.until(Memo, 'a', 'Ready')
         expect((await env.client.get(ConfigMap, 'a')).data).toStrictEqual({ text: 'hi' })
       } finally {
         await env.stop()
       }
     })
     test('checks', async () => {
       const options = { kubeconfig, apply: [memo], faults: ['lost-reply'], pairs: 0 }
       const report = await checkConvergence({ controllers: 'src/controller.ts', ...options })
       expect(report.undisturbed).toEqual(['Memo a: Ready'])
       const bad = { ...options, apply: [{ ...memo, spec: { text: 'bad' } }] }
       await expect(checkConvergence({ controllers: 'src/controller.ts', ...bad })).rejects.toThrow('no bad text')
     })`,
  )
  const flags = ['--json', '--testTimeout=120000', `--cacheDirectory=${project.path('cache')}`]
  const result = JSON.parse(await project.node(['node_modules/jest/bin/jest.js', ...flags]))
  expect(result).toMatchObject({ success: true, numPassedTests: entries.length + 3 })
})
