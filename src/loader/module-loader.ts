import { realpathSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { isFields } from '../kube/json.js'
import type { Compiled, Links, Module } from './compile.js'
import { ownCode, ownEntries } from './own-entries.js'
import { resolves } from './resolves.js'

/**
 * Runs the user's TypeScript and JavaScript as often as asked, compiling each file once. Node.js runs an ES module
 * only once, and so does jiti unless it is TypeScript. Packages and Evenkeel itself are shared.
 */
export class ModuleLoader {
  readonly #compiled = new Map<string, Compiled>()
  readonly #once: boolean
  // A simulation loads the same files thousands of times, and cannot wait for Node.js's own `import`.
  readonly #paths = new Map<string, string | undefined>()
  readonly #shared = new Map<string, Promise<unknown>>()
  #compiler: Promise<{ compile: Compile }> | undefined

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
    const modules = new Map<string, Module>()
    const run = async (file: string): Promise<object> => {
      // Before the look in the cache, so that no second importer finds a module that has not begun to run.
      const { compile } = await (this.#compiler ??= import('./compile.js'))
      const known = modules.get(file)
      if (known) return known.exports
      const module = { exports: {} }
      const compiled = this.#compile(file, compile)
      modules.set(file, module)
      await compiled.run(module, linksOf(compiled, compile))
      return module.exports
    }
    const runNow = (file: string, compile: Compile): object => {
      const known = modules.get(file)
      if (known) return known.exports
      const module = { exports: {} }
      const compiled = this.#compile(file, compile)
      modules.set(file, module)
      compiled.runNow(module, linksOf(compiled, compile))
      return module.exports
    }
    const linksOf = (compiled: Compiled, compile: Compile): Links => ({
      import: (specifier) => {
        const key = `${compiled.filename} ${specifier}`
        const path = remembered(this.#paths, key, () => codeAt(specifier, compiled, 'import'))
        if (!path) return remembered(this.#shared, key, () => compiled.shared.import(specifier))
        if (path.startsWith(ownCode)) return remembered(this.#shared, path, () => importByNode(path))
        // JavaScript among TypeScript files may import what Node.js cannot.
        return this.#suitsNode(path) ? importByNode(path).then(unwrapped, () => run(path)) : run(path)
      },
      require: (specifier) => {
        const path = codeAt(specifier, compiled, 'require')
        const isShared = !path || path.startsWith(ownCode) || this.#suitsNode(path)
        return isShared ? compiled.shared.require(specifier) : runNow(path, compile)
      },
    })
    return async (file) => {
      const path = remembered(this.#paths, String(file), () => pathOf(file)) ?? ''
      return path.startsWith(ownCode) || this.#suitsNode(path)
        ? unwrapped(await importByNode(path))
        : asNamespace(await run(path))
    }
  }

  #suitsNode(file: string): boolean {
    return this.#once && file.endsWith('js') && resolves('evenkeel', file)
  }

  #compile(file: string, compile: Compile): Compiled {
    const compiled = this.#compiled.get(file) ?? compile(file)
    this.#compiled.set(file, compiled)
    return compiled
  }
}

type Compile = (file: string) => Compiled

function remembered<T>(known: Map<string, T>, key: string, find: () => T): T {
  if (!known.has(key)) known.set(key, find())
  return known.get(key) as T
}

export const isCode = (file: string): boolean => /\.[cm]?[jt]s$/.test(file)

/** The file that a specifier names, unless that is a package or data. */
function codeAt(specifier: string, from: Compiled, by: keyof Links): string | undefined {
  const isLocal = /^(\.|#|file:)/.test(specifier) || isAbsolute(specifier)
  // `evenkeel` means the running copy, so that a file outside any project loads too.
  const path = ownEntries.get(specifier) ?? (isLocal ? pathOf(from.resolve(specifier, by)) : '')
  return isCode(path) ? path : undefined
}

const pathOf = (file: string | URL): string =>
  realpathSync(String(file).startsWith('file:') ? fileURLToPath(file) : file)

const importByNode = (file: string): Promise<unknown> => import(pathToFileURL(file).href)

/** To Node.js, all the exports of a module that was compiled to CommonJS are its default export. */
function unwrapped(namespace: unknown): unknown {
  const inner = isFields(namespace) ? namespace.default : undefined
  return isFields(inner) && inner.__esModule === true ? inner : namespace
}

/** What a CommonJS file assigns to `module.exports` is its default export. */
const asNamespace = (exports: object): object =>
  '__esModule' in exports || 'default' in exports ? exports : { ...exports, default: exports }
