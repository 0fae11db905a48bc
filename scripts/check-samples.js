// Type-checks each `ts` block of the manual as a module. Arguments name pages; with none, it checks them all.
// A block that starts with `// name.ts` becomes that file. `<!-- given: code -->` goes before the page's later blocks.
import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

const folder = '.cache/samples'
// The pages of each system are beside its code.
const manual = ['docs', 'src'].flatMap((root) =>
  readdirSync(root, { recursive: true, encoding: 'utf8' }).map((name) => join(root, name)),
)
const allPages = ['README.md', ...manual]
const pages = (process.argv.length > 2 ? process.argv.slice(2) : allPages).filter((name) =>
  name.endsWith('.md'),
)

rmSync(folder, { recursive: true, force: true })
for (const page of pages) {
  const text = readFileSync(page, 'utf8')
  const home = join(folder, page.replace(/\.md$/, '').replaceAll(/[^\w-]+/g, '-'))
  cpSync('examples/greeting/controller.ts', join(home, 'controller.ts'))
  cpSync('examples', home, { recursive: true, filter: (path) => !path.endsWith('.test.ts') })
  let given = ''
  for (const { 1: preamble, 2: code, index } of text.matchAll(
    /<!-- given:(.*?)-->|^ *```ts\n(.*?)^ *```/gms,
  )) {
    given = preamble ?? given
    if (code === undefined) continue
    const named = /^\/\/ ([\w./-]+\.ts)\n/.exec(code)?.[1]
    const file = join(home, named ?? `line-${text.slice(0, index).split('\n').length}.ts`)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, `${named ? '' : given}\n${code}\nexport {}\n`)
  }
}
const project = {
  extends: '../../tsconfig.json',
  compilerOptions: { noEmit: true },
  include: ['.'],
  exclude: [],
}
writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(project))
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc')
process.exitCode = spawnSync(process.execPath, [tsc, '-p', folder], { stdio: 'inherit' }).status ?? 1
