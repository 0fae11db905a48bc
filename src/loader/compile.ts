import { createJiti } from 'jiti'
import { readFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { runInThisContext } from 'node:vm'
import * as zod from 'zod'
import { ownEntries } from './own-entries.js'
import { resolves } from './resolves.js'

export interface Module {
  exports: object
}

/** How a file reaches others. */
export interface Links {
  import(specifier: string): Promise<unknown>
  require(specifier: string): unknown
}

/** A user's file, which can be run any number of times. */
export interface Compiled {
  readonly filename: string
  /** Fills `module.exports`. */
  run(module: Module, links: Links): Promise<void>
  /** The same at once, for a file that is required. */
  runNow(module: Module, links: Links): void
  /** The path or URL of what the file means by a specifier. */
  resolve(specifier: string, by: keyof Links): string
  /** Loads on the file's behalf, and once for the whole process. */
  shared: Links
}

// jiti's output refers to these names. They are not public, so package.json pins jiti to an exact version.
const parameters = 'exports, module, jitiImport, jitiESMResolve, require, __filename, __dirname'

/** Jest runs us in a context of its own, which has other globals than Node.js's and may lack `import()`. */
const isSandboxed = runInThisContext('Object') !== Object

const evaluate = (code: string, filename: string): unknown =>
  isSandboxed ? (0, eval)(`${code}\n//# sourceURL=${filename}`) : runInThisContext(code, { filename })

export function compile(filename: string): Compiled {
  // zod is a peer of ours, so a lone file may rely on the copy that we use.
  const virtualModules = resolves('zod', filename) ? {} : { zod }
  const jiti = createJiti(filename, { alias: Object.fromEntries(ownEntries), virtualModules })
  const source = readFileSync(filename, 'utf8')
  const bodies = new Map<boolean, (...values: unknown[]) => unknown>()

  function call(module: Module, links: Links, async: boolean): unknown {
    const body = bodies.get(async) ?? bodyOf(async)
    bodies.set(async, body)
    const require = Object.assign(links.require.bind(links), jiti)
    const resolve = jiti.esmResolve.bind(jiti)
    const { exports } = module
    return body.call(
      exports,
      exports,
      module,
      links.import.bind(links),
      resolve,
      require,
      filename,
      dirname(filename),
    )
  }

  function bodyOf(async: boolean): (...values: unknown[]) => unknown {
    const code = jiti.transform({ filename, source, ts: filename.endsWith('ts'), async })
    const text = `(${async ? 'async ' : ''}function (${parameters}) {${code}\n})`
    return evaluate(text, filename) as (...values: unknown[]) => unknown
  }

  // jiti turns a file that does not parse into one that exports the problem.
  function checkParsed({ exports }: Module): void {
    const { __JITI_ERROR__: bad }: { __JITI_ERROR__?: { message: string; line: number } } = exports ?? {}
    if (bad) throw new SyntaxError(`${bad.message.trim().replace(/\.$/, '')} (at ${filename}:${bad.line})`)
  }

  return {
    filename,
    async run(module, links) {
      await call(module, links, true)
      checkParsed(module)
    },
    runNow(module, links) {
      call(module, links, false)
      checkParsed(module)
    },
    resolve: (specifier, by) => (by === 'import' ? jiti.esmResolve(specifier) : jiti.resolve(specifier)),
    shared: {
      import: (specifier) =>
        isSandboxed ? Promise.resolve(specifier).then<unknown>(jiti) : jiti.import(specifier),
      require: jiti,
    },
  }
}
