import { realpathSync, statSync } from 'node:fs'
import { isFields } from '../kube/json.js'
import { messageOf, UsageError } from '../base/usage-error.js'
import { isDefinition, type Definition } from '../runtime/define/definitions.js'
import { checkControllerSet } from '../runtime/manager/options.js'
import { isCode, ModuleLoader } from '../loader/module-loader.js'
import { ownCode } from '../loader/own-entries.js'

const builtIn = new Map<string, () => Promise<unknown>>([
  ['agents', async () => (await import('../agents/index.js')).createAgentControllers()],
  ['notebooks', async () => (await import('../notebooks/index.js')).createNotebookControllers()],
])

/** The controllers and admissions of each MODULE argument. With a `loader`, the user's files run again on each call. */
export async function loadControllers(
  modules: readonly string[],
  loader = new ModuleLoader({ once: true }),
): Promise<Definition[]> {
  const load = loader.begin()

  const controllers: Definition[] = []
  for (const module of new Set(modules)) {
    const loading =
      builtIn.get(module)?.() ?? load(fileOf(module)).then(defaultIn, (error) => refuse(module, error))
    const exported = [await loading].flat()
    if (exported.length === 0 || !exported.every(isDefinition)) {
      throw new UsageError(
        `${module} exports no controller. Its default export must be the result of defineController or defineAdmission, or a list of them.`,
      )
    }
    controllers.push(...exported)
  }
  checkControllerSet(controllers)
  return controllers
}

function fileOf(module: string): string {
  if (isCode(module) && statSync(module, { throwIfNoEntry: false })?.isFile()) return realpathSync(module)
  throw new UsageError(
    `${module} is not a module. Give a TypeScript or JavaScript file that exists, or "agents" or "notebooks".`,
  )
}

const defaultIn = (exports: unknown): unknown => (isFields(exports) ? exports.default : undefined)

function refuse(module: string, error: unknown): never {
  const problem = messageOf(error)
    .replace(/\nRequire stack:.*/s, '')
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/^ParseError: (.*?)\.? (\S+:\d+):\d+$/, '$1 (at $2)')
  if (error instanceof UsageError) throw new UsageError(`Cannot load ${module}: ${problem}`)
  const fix = /Cannot find (module|package)/.test(problem)
    ? 'Correct the import, or install the package.'
    : 'Fix it.'
  throw new UsageError(`Cannot load ${module}: ${problem}${placeOf(error)}. ${fix}`)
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
