import { createJiti } from 'jiti'
import { readFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { runInThisContext } from 'node:vm'
import { ownEntries } from './own-entries.js'
import { resolves } from './resolves.js'

type Import = (specifier: string) => Promise<unknown>

/** A user's file, which can be run any number of times. */
export interface Compiled {
  /** Fills `module.exports`. Each of the file's imports goes through `load`. */
  run(module: { exports: object }, load: Import): Promise<void>
  /** The URL of what the file means by a specifier. */
  resolve(specifier: string): string
  /** Imports on the file's behalf, and once for the whole process. */
  importShared: Import
}

export async function compile(filename: string): Promise<Compiled> {
  // zod is a peer of ours, so a lone file may rely on the copy that we use.
  const virtualModules = resolves('zod', filename) ? {} : { zod: await import('zod') }
  const jiti = createJiti(filename, { alias: Object.fromEntries(ownEntries), virtualModules })
  const source = readFileSync(filename, 'utf8')
  const code = jiti.transform({ filename, source, ts: filename.endsWith('ts'), async: true })
  // jiti's output refers to these names. They are not public, so package.json pins jiti to an exact version.
  const parameters = 'exports, module, jitiImport, jitiESMResolve, require, __filename, __dirname'
  const body = runInThisContext(`(async (${parameters}) => {${code}\n})`, { filename }) as (
    ...values: unknown[]
  ) => Promise<void>
  return {
    async run(module, load) {
      await body(module.exports, module, load, jiti.esmResolve.bind(jiti), jiti, filename, dirname(filename))
      // jiti turns a file that does not parse into one that exports the problem.
      const { __JITI_ERROR__: bad }: { __JITI_ERROR__?: { message: string; line: number } } = module.exports
      if (bad) throw new SyntaxError(`${bad.message.trim().replace(/\.$/, '')} (at ${filename}:${bad.line})`)
    },
    resolve: (specifier) => jiti.esmResolve(specifier),
    importShared: (specifier) => jiti.import(specifier),
  }
}
