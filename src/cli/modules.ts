import { readFileSync, realpathSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, sep } from 'node:path'
import { pathToFileURL } from 'node:url'
import { isFields } from '../kube/json.js'
import { messageOf, UsageError } from '../observe/usage-error.js'
import type { Controller } from '../runtime/controller-types.js'
import { isController } from '../runtime/controller.js'
import { checkControllerSet } from '../runtime/manager-options.js'
import { ownPackage } from './own-package.js'

const builtIn = new Map<string, () => Promise<unknown>>([
  ['agents', async () => (await import('../agents/index.js')).createAgentControllers()],
])

const ownRequire = createRequire(import.meta.url)
const ownCode = join(ownPackage.directory, 'dist', sep)

/**
 * The controllers of each MODULE argument. With `fresh`, the user's files run again, and so start with no state.
 * Packages, and ES modules in plain JavaScript that a file imports, are loaded only once.
 */
export async function loadControllers(
  modules: readonly string[],
  { fresh = false } = {},
): Promise<Controller[]> {
  if (fresh) for (const file of loadedSources()) delete ownRequire.cache[file]
  const controllers: Controller[] = []
  for (const module of new Set(modules)) {
    const exported = [await (builtIn.get(module)?.() ?? defaultExportOf(module, fresh))].flat()
    if (exported.length === 0 || !exported.every(isController)) {
      throw new UsageError(
        `${module} exports no controller. Its default export must be the result of defineController, or a list of them.`,
      )
    }
    controllers.push(...exported)
  }
  checkControllerSet(controllers)
  return controllers
}

/** The user's own files that `fresh` would run again. */
export const loadedSources = (): string[] =>
  Object.keys(ownRequire.cache).filter(
    (file) => !file.includes(`${sep}node_modules${sep}`) && !file.startsWith(ownCode),
  )

async function defaultExportOf(module: string, fresh: boolean): Promise<unknown> {
  if (!/\.[cm]?[jt]s$/.test(module) || !statSync(module, { throwIfNoEntry: false })?.isFile()) {
    throw new UsageError(
      `${module} is not a module. Give a .ts, .js or .mjs file that exists, or "agents" or "notebooks".`,
    )
  }
  const file = realpathSync(module)
  const needsNoHelp =
    !fresh && file.endsWith('js') && resolveFrom(file, 'evenkeel') === join(ownCode, 'index.js')
  try {
    const exports: unknown = await (needsNoHelp ? import(pathToFileURL(file).href) : compileAndRun(file))
    return isFields(exports) ? exports.default : undefined
  } catch (error) {
    const problem = messageOf(error)
      .replace(/\nRequire stack:.*/s, '')
      .replace(/\s+/g, ' ')
      .trim()
    const mend = /Cannot find (module|package)/.test(problem)
      ? 'Correct the import, or install the package.'
      : 'Mend it.'
    throw new UsageError(
      `Cannot load ${module}: ${problem}${error instanceof UsageError ? '' : `${placeOf(error)}. ${mend}`}`,
    )
  }
}

/** `evenkeel` always means the running copy, since the errors of another would not be recognised. */
async function compileAndRun(file: string): Promise<unknown> {
  const { createJiti } = await import('jiti')
  const alias = Object.fromEntries(
    Object.entries(ownPackage.exports).map(([name, path]) => [
      `evenkeel${name.slice(1)}`,
      join(ownPackage.directory, path),
    ]),
  )
  if (!resolveFrom(file, 'zod')) alias.zod = dirname(ownRequire.resolve('zod/package.json'))
  const jiti = createJiti(file, { alias, interopDefault: false, sourceMaps: true })
  return jiti.evalModule(readFileSync(file, 'utf8'), { filename: file, async: true, forceTranspile: true })
}

function resolveFrom(file: string, name: string): string | undefined {
  try {
    return createRequire(file).resolve(name)
  } catch {
    return undefined
  }
}

/** The line of the user's code that threw, in place of a stack trace. */
function placeOf(error: unknown): string {
  const frames = error instanceof Error ? (error.stack?.split('\n    at ').slice(1) ?? []) : []
  const frame = frames.find(
    (line) => !/node_modules|node:|<anonymous>\)?$/.test(line) && !line.includes(ownCode),
  )
  const place = /([^\s(]+:\d+):\d+\)?$/.exec(frame ?? '')?.[1]
  return place ? ` (at ${place.replace('file://', '')})` : ''
}
