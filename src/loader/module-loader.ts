import { realpathSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { Compiled } from './compile.js'
import { ownCode, ownEntries } from './own-entries.js'
import { resolves } from './resolves.js'

/**
 * Runs the user's TypeScript and JavaScript as often as asked, compiling each file once. Node.js runs an ES module
 * only once, and so does jiti unless it is TypeScript. Packages and Evenkeel itself are shared.
 */
export class ModuleLoader {
  readonly #compiled = new Map<string, Promise<Compiled>>()
  readonly #once: boolean

  /**
   * `once` says that no file has to run again. JavaScript in a project that has installed Evenkeel, which is what a
   * pod runs, then goes straight to Node.js, since loading jiti costs start-up time and memory.
   */
  constructor({ once = false } = {}) {
    this.#once = once
  }

  /** The user's files that it has compiled. */
  get files(): string[] {
    return [...this.#compiled.keys()]
  }

  /** An `import` with a module cache of its own, as a new process would have. */
  begin(): (file: string | URL) => Promise<unknown> {
    const modules = new Map<string, { exports: object }>()
    const run = async (file: string): Promise<object> => {
      // Before the look in the cache, so that no second importer finds a module that has not begun to run.
      const compiled = await this.#compile(file)
      const known = modules.get(file)
      if (known) return known.exports
      const module = { exports: {} }
      modules.set(file, module)
      await compiled.run(module, (specifier) => {
        // `evenkeel` means the running copy, so that a file outside any project loads too.
        const isLocal = /^(\.|#|file:)/.test(specifier) || isAbsolute(specifier)
        const path = ownEntries.get(specifier) ?? (isLocal ? pathOf(compiled.resolve(specifier)) : '')
        if (!/\.m?[jt]s$/.test(path)) return compiled.importShared(specifier)
        if (path.startsWith(ownCode)) return importByNode(path)
        // JavaScript among TypeScript files may import what Node.js cannot.
        return this.#suitsNode(path) ? importByNode(path).catch(() => run(path)) : run(path)
      })
      return module.exports
    }
    return async (file) => {
      const path = pathOf(file)
      return path.startsWith(ownCode) || this.#suitsNode(path)
        ? importByNode(path)
        : asNamespace(await run(path))
    }
  }

  #suitsNode(file: string): boolean {
    return this.#once && file.endsWith('js') && resolves('evenkeel', file)
  }

  #compile(file: string): Promise<Compiled> {
    const compiled = this.#compiled.get(file) ?? import('./compile.js').then(({ compile }) => compile(file))
    this.#compiled.set(file, compiled)
    return compiled
  }
}

const pathOf = (file: string | URL): string =>
  realpathSync(String(file).startsWith('file:') ? fileURLToPath(file) : file)

const importByNode = (file: string): Promise<unknown> => import(pathToFileURL(file).href)

/** What a CommonJS file assigns to `module.exports` is its default export. */
const asNamespace = (exports: object): object =>
  '__esModule' in exports || 'default' in exports ? exports : { ...exports, default: exports }
