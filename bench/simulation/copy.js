import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buildSync, transformSync } from 'esbuild'

const root = join(import.meta.dirname, '../..')

/**
 * A copy of the build in .cache, with some of the tests' files, in which a guard can be switched off.
 * @param {string} name @param {string[]} entryPoints
 */
export function copyOfBuild(name, entryPoints) {
  const folder = join(root, '.cache', name)
  const remove = () => rmSync(folder, { recursive: true, force: true })
  remove()
  for (const each of ['dist', 'package.json'])
    cpSync(join(root, each), join(folder, each), { recursive: true })
  symlinkSync('dist', join(folder, 'src'))
  buildSync({ absWorkingDir: root, entryPoints, outbase: '.', outdir: folder })

  /** @param {string} file in src/runtime @param {string} from @param {string} to @param {() => unknown} work */
  function withEdit(file, from, to, work) {
    const source = readFileSync(join(root, `src/runtime/${file}.ts`), 'utf8')
    if (source.split(from).length !== 2) throw new Error(`${file}.ts does not have "${from}" exactly once.`)
    const built = join(folder, `dist/runtime/${file}.js`)
    const before = readFileSync(built)
    writeFileSync(built, transformSync(source.replace(from, to), { loader: 'ts' }).code)
    work()
    writeFileSync(built, before)
  }
  return { folder, withEdit, remove }
}
