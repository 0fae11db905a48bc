// Each file takes a block of the user's disk, and most declarations are of code that no entry point's types mention.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import ts from 'typescript'
import { entries } from './entries.js'

/** Keeps them out of the package. They stay in dist/, since an incremental build would not write them again. */
export function ignoreUnusedDeclarations() {
  const used = new Set(entries.map(({ types }) => join(types)))
  for (const file of used) {
    for (const { fileName } of ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles)
      if (fileName.startsWith('.')) used.add(join(dirname(file), fileName.replace(/\.(c?)js$/, '.d.$1ts')))
  }
  const unused = readdirSync('dist', { recursive: true, encoding: 'utf8' }).filter(
    (name) => /\.d\.c?ts$/.test(name) && !used.has(join('dist', name)),
  )
  writeFileSync('dist/.npmignore', unused.map((name) => `/${name.replaceAll(sep, '/')}\n`).join(''))
}
