import { cpSync, existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { filesLoadedBy, packagesOf } from './support/loaded-files.js'
import { checkout, compile, emptyProject, installedProject, lend, type Project } from './support/project.js'

let project: Project
beforeAll(async () => {
  project = await installedProject()
  return project.remove
})

const manifest = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'))
const evenkeel = 'node_modules/evenkeel/dist/cli/main.js'

test('an install with zod is at most 35 MB on disk and 40 packages', () => {
  const { packages } = JSON.parse(readFileSync(project.path('node_modules/.package-lock.json'), 'utf8'))
  const bytes = readdirSync(project.path('node_modules'), { recursive: true, encoding: 'utf8' })
    .map((name) => lstatSync(project.path(`node_modules/${name}`)).blocks * 512)
    .reduce((sum, size) => sum + size)
  expect(Object.keys(packages).length).toBeLessThanOrEqual(40)
  expect(bytes).toBeLessThanOrEqual(35e6)
  expect(existsSync(project.path('node_modules/@kubernetes'))).toBe(false)
})

test.each(['jiti', 'undici'])('%s is pinned, since we use parts of it that are not public', (name) => {
  expect(manifest.dependencies[name]).toMatch(/^\d+\.\d+\.\d+$/)
})

test('the package has the files that pods run, and no compiled Python', () => {
  const files = readdirSync(project.path('node_modules/evenkeel/dist'), { recursive: true, encoding: 'utf8' })
  const wanted = [
    'git/scripts/fetch.sh',
    'notebooks/assets/Containerfile',
    'notebooks/assets/runner/__main__.py',
  ]
  expect(files).toEqual(expect.arrayContaining(wanted))
  expect(files.filter((name) => name.includes('__pycache__'))).toEqual([])
})

describe('the types', () => {
  beforeAll(() => lend(project, '@types/node'))

  function typeCheck(source: string, compilerOptions: object) {
    project.write('types/main.ts', source)
    const strict = { strict: true, noEmit: true, module: 'NodeNext', target: 'ES2023', types: ['node'] }
    project.write(
      'types/tsconfig.json',
      JSON.stringify({ compilerOptions: { ...strict, ...compilerOptions } }),
    )
    return compile(project, 'types')
  }

  test('of every entry point compile without skipLibCheck', async () => {
    const entries = Object.keys(manifest.exports).filter((name) => manifest.exports[name].default)
    const source = entries.map((name, index) => `export * as entry${index} from 'evenkeel${name.slice(1)}'`)
    expect(await typeCheck(source.join('\n'), { skipLibCheck: false })).toBe('')
  })

  test('can be named in declarations, as can those of a new project and of an import', async () => {
    await project.node([evenkeel, 'init', 'declared/new'])
    const crds = join(checkout, 'test/cli/import/corners.yaml')
    project.write('declared/imported.ts', await project.node([evenkeel, 'import', crds]))
    project.write(
      'declared/resources.ts',
      `import { crdOf, defineAdmission, defineKind, defineResource, rulesFor } from 'evenkeel'
       import { Pod } from 'evenkeel/kinds'
       import { podTemplateSpec, quantity } from 'evenkeel/schemas'
       import { z } from 'zod'
       export const Bare = defineResource({ group: 'a.b', version: 'v1', kind: 'Bare', scope: 'Cluster' })
       export const Pool = defineResource({
         group: 'a.b', version: 'v1', kind: 'Pool',
         spec: z.object({ template: podTemplateSpec }), status: z.object({ size: quantity }),
       })
       export const Gate = defineKind<{ spec: { open: boolean } }>({ group: 'a.b', version: 'v1', kind: 'Gate' })
       export const admission = defineAdmission(Pod, { validate() {} })
       export const made = [crdOf(Pool), rulesFor([])] as const`,
    )
    // These import no entry point that exports the types which they infer.
    project.write(
      'declared/parts.ts',
      `import { Node, Pod } from 'evenkeel/kinds'
       import { startTestEnv } from 'evenkeel/testing'
       export const kinds = { Node, Pod }
       export const partsOf = (pod: Pod) => [pod.spec?.containers, pod.status, pod.metadata.managedFields] as const
       export const start = async () => ({ ...(await startTestEnv({ kubeconfig: '' })) })`,
    )
    const compilerOptions = {
      ...{ strict: true, module: 'NodeNext', types: ['node'], skipLibCheck: true },
      ...{ declaration: true, rootDir: '.', outDir: 'out' },
    }
    project.write('declared/tsconfig.json', JSON.stringify({ compilerOptions, include: ['*.ts', 'new/src'] }))
    expect(await compile(project, 'declared')).toBe('')
    for (const name of ['imported', 'new/src/controller'])
      expect(readFileSync(project.path(`declared/out/${name}.d.ts`), 'utf8')).not.toContain('/declarations/')
    const reading = {
      compilerOptions: { ...compilerOptions, skipLibCheck: false },
      files: ['out/resources.d.ts', 'out/parts.d.ts'],
    }
    expect(await compile(project, project.write('declared/reading.json', JSON.stringify(reading)))).toBe('')
  })

  test("of every kind and part are assignable to and from client-node's", async () => {
    // In the source, each name is declared with client-node's model through `Wire`. The build replaces the models.
    const kinds = join(checkout, 'src/kube/kinds.ts')
    const { statements } = ts.createSourceFile(kinds, readFileSync(kinds, 'utf8'), ts.ScriptTarget.Latest)
    const types = statements.filter(ts.isTypeAliasDeclaration).map(({ name }) => name.text)
    const values = Object.keys(await import('evenkeel/kinds'))
    expect(types).toEqual(expect.arrayContaining([...values, 'Pod', 'Container']))

    const pairs = [
      ...types.map((name) => [`before.${name}`, `after.${name}`]),
      ...values.map((name) => [`ManifestOf<typeof before.${name}>`, `ManifestOf<typeof after.${name}>`]),
    ]
    // Assignability ignores a lost optional field, and accepts `any`. `Paths` lists the fields, so it does not.
    const source = `
      import type { ManifestOf } from 'evenkeel'
      import type * as after from 'evenkeel/kinds'
      import type * as before from ${JSON.stringify(kinds.replace(/ts$/, 'js'))}
      type Assignable<From extends To, To> = [From, To]
      type Paths<T, Depth extends 0[] = []> = 0 extends 1 & T ? 'any'
        : Depth['length'] extends 4 ? never
        : T extends (infer Item)[] ? Paths<Item, Depth>
        : T extends object ? { [K in keyof T & string]-?: K | \`\${K}.\${Paths<T[K], [...Depth, 0]>}\` }[keyof T & string]
        : never
      ${pairs
        .flatMap(([a, b]) => [
          `${a}, ${b}`,
          `${b}, ${a}`,
          `Paths<${a}>, Paths<${b}>`,
          `Paths<${b}>, Paths<${a}>`,
        ])
        .map((pair, index) => `export type Check${index} = Assignable<${pair}>`)
        .join('\n')}`
    expect(await typeCheck(source, { skipLibCheck: true })).toBe('')
  })
})

describe('what is loaded', () => {
  const controller = `
    import { defineController } from 'evenkeel'
    import { ConfigMap } from 'evenkeel/kinds'
    export default defineController(ConfigMap, { reconcile() {} })`

  test('evenkeel/failure loads no other package, and nothing of the runtime', async () => {
    const files = await filesLoadedBy(project, [project.write('failure.js', `import 'evenkeel/failure'`)])
    expect(packagesOf(files)).toEqual(['evenkeel'])
    expect(files.filter((url) => /dist\/(runtime|kube|resource)\//.test(url))).toEqual([])
  })

  test('a command loads jiti for a .ts module, and not for a .js one', async () => {
    const packagesFor = async (name: string) =>
      packagesOf(await filesLoadedBy(project, [evenkeel, 'rbac', project.write(name, controller)]))
    expect(await packagesFor('typed.ts')).toContain('jiti')
    expect(await packagesFor('plain.js')).not.toContain('jiti')
  })

  test('a .ts module shares its state with JavaScript that imports TypeScript too', async () => {
    project.write('mixed/kinds.ts', 'export const kinds: unknown[] = []')
    project.write(
      'mixed/add.js',
      `import { Secret } from 'evenkeel/kinds'\nimport { kinds } from './kinds.js'\nkinds.push(Secret)`,
    )
    const imports = `import './add.js'\nimport { kinds } from './kinds.js'`
    const module = project.write(
      'mixed/main.ts',
      imports + controller.replace('{ reconcile', '{ reads: kinds, reconcile'),
    )
    expect(await project.node([evenkeel, 'rbac', module])).toContain('secrets')
  })

  test("a client in a pod loads no YAML parser, and only undici's pool", async () => {
    const dist = './node_modules/evenkeel/dist'
    const script = `
      import 'evenkeel'
      import { Connections } from '${dist}/kube/http/connections.js'
      const server = 'https://127.0.0.1'
      await new Connections({ server }).to(server, { rejectUnauthorized: true }).close()`
    const files = await filesLoadedBy(project, [project.write('pod.js', script)])
    expect(packagesOf(files)).not.toContain('yaml')
    expect(files.filter((url) => /undici\/(index|lib\/dispatcher\/pool)\.js/.test(url))).toEqual([
      expect.stringMatching(/pool\.js$/),
    ])
  })
})

describe('a second copy, with a zod and prom-client of its own', () => {
  let other: Project
  beforeAll(() => {
    other = emptyProject()
    cpSync(project.path('node_modules'), other.path('node_modules'), { recursive: true })
    return other.remove
  })

  test('has its errors recognised, and subclasses still match only their own', async () => {
    const script = `
      import * as ours from 'evenkeel'
      import { UsageError } from 'evenkeel/observe'
      import * as theirs from '${other.write('all.js', `export * from 'evenkeel'; export { UsageError } from 'evenkeel/observe'`)}'
      class Mine extends ours.TerminalError {}
      class Theirs extends theirs.TerminalError { name = 'Renamed' }
      const classes = { ...ours, UsageError, Mine }
      const names = ['ApiError', 'CapacityError', 'Mine', 'TerminalError', 'TransientError', 'UsageError']
      const errors = [
        new theirs.TransientError(), new theirs.CapacityError(), new theirs.TerminalError(),
        new theirs.ApiError({ code: 409 }), new theirs.UsageError(), new Theirs(), new Mine(),
        Object.assign(new Error(), { name: 'TerminalError' }), null, 'text',
      ]
      console.log(JSON.stringify({
        distinct: ours.TerminalError !== theirs.TerminalError,
        seen: errors.map((error) => [ours.classifyError(error), ...names.filter((name) => error instanceof classes[name])].join(' ')),
      }))`
    expect(JSON.parse(await project.node([project.write('errors.js', script)]))).toEqual({
      distinct: true,
      seen: [
        'Transient TransientError',
        'Capacity CapacityError',
        'Terminal TerminalError',
        'Transient ApiError',
        'Retriable UsageError',
        'Terminal TerminalError',
        'Terminal Mine TerminalError',
        'Retriable',
        '',
        'Retriable',
      ],
    })
  })

  test('has its resources printed with their defaults and rules', async () => {
    const module = other.write(
      'controller.js',
      `import { defineController, defineResource, freeForm } from 'evenkeel'
       import { z } from 'zod'
       const spec = z.object({ size: z.int().default(3).meta({ rules: [{ rule: 'self < 10' }] }), extra: freeForm() })
       const Box = defineResource({ group: 'example.com', version: 'v1', kind: 'Box', spec })
       export default defineController(Box, { reconcile() {} })`,
    )
    const printed = await project.node([evenkeel, 'crds', module])
    expect(printed).toContain('rule: self < 10')
    expect(printed).toBe(await other.node([evenkeel, 'crds', module]))
  })
})

test.each(['ts', 'js', 'mjs'])(
  'a .%s file outside any project gets the running Evenkeel and zod',
  async (type) => {
    const lone = emptyProject()
    onTestFinished(lone.remove)
    lone.write(
      `box.${type}`,
      `import { defineResource } from 'evenkeel'
     import { z } from 'zod'
     export const Box = defineResource({ group: 'example.com', version: 'v1', kind: 'Box', spec: z.object({}) })`,
    )
    const module = lone.write(
      `main.${type}`,
      `import { defineController } from 'evenkeel'
     import { Secret } from 'evenkeel/kinds'
     const { Box } = await import('./box.${type}')
     export default defineController(Box, { owns: [Secret], reconcile() {} })`,
    )
    expect(await project.node([evenkeel, 'crds', module])).toContain('name: boxes.example.com')
  },
)
