import { messageOf, UsageError } from '../../base/usage-error.js'
import { CannotSimulate } from '../simulation/simulation.js'
import { checkOn, type Judge, type Results } from './check-on.js'
import { confinedBackend, OutsideCall } from './confined.js'
import { readProject } from './kubebuilder/project.js'
import { MemoryBackend } from './memory/backend.js'
import { FailsUndisturbed, realJudge } from './real-judge.js'
import { wordsOf } from './program/command.js'
import { ConvergenceError } from './report.js'
import type { Backend } from './run/backend.js'
import { faultEntries } from './scenario/faults.js'
import { isSimulated } from './scenario/plan.js'
import { scenarioOf, whatNeedsSimulation, type AnyOptions, type Scenario } from './scenario/scenario.js'
import type { CheckOptions, CheckReport, Fakes } from './scenario/types.js'
import type { Thread } from './schedule-search.js'
import type { SearchOptions } from './search.js'

/**
 * Runs a scenario with no fault, and then again for each fault at each place. Rejects with a
 * `ConvergenceError` if any run ends in a different state than the undisturbed one.
 *
 * @example
 * await checkConvergence({
 *   controllers: new URL('./controller.ts', import.meta.url),
 *   apply: ['samples/greeting.yaml'],
 *   steps: { reword: ({ client }) => client.patch(Greeting, 'hello', { spec: { message: 'Hi' } }) },
 * })
 */
export function checkConvergence<F extends Fakes | undefined = undefined>(
  options: CheckOptions<F>,
): Promise<CheckReport>
export async function checkConvergence(options: AnyOptions): Promise<CheckReport> {
  const report = await check(options)
  const { finding } = report
  if (finding) throw new ConvergenceError({ ...report, finding })
  return report
}

/** A scenario's functions cannot be sent to a thread, so only a caller that can make them again has `startThreads`. */
export async function check(options: AnyOptions, startThreads = (): Thread[] => []): Promise<CheckReport> {
  const startedAt = performance.now()
  const project =
    options.kubebuilder === undefined ? undefined : await readProject(options.kubebuilder, options)
  const scenario = scenarioOf(options, project)
  // A bad command is reported before the slow start of a cluster.
  if (scenario.exec !== undefined) wordsOf(scenario.exec, { PATH: '-', KUBECONFIG: '-', HOME: '-' })
  const { onProgress = () => {} } = options
  const search = { deadline: startedAt + scenario.budgetMs, startThreads, onProgress }
  const results = await (scenario.server === 'memory'
    ? simulate(scenario, search).catch(explainUnknown)
    : checkWithRealServer(scenario, options, search))
  return { ...results, finding: results.findings[0], durationMs: performance.now() - startedAt }
}

type Searching = Omit<SearchOptions, 'states'>

async function simulate(scenario: Scenario, search: Searching, judge?: Judge): Promise<Results> {
  const backend = new MemoryBackend(scenario)
  try {
    return await checkOn(backend, scenario, { ...search, states: backend.states.seen }, judge)
  } finally {
    backend.close()
  }
}

function explainUnknown(error: unknown): never {
  if (!(error instanceof CannotSimulate)) throw error
  throw new UsageError(
    `Cannot simulate this scenario: ${error.message}. Check it with the server "both" or "real".`,
  )
}

/** Whether a pass on the real server would claim what was not tried. */
const insistsOnSimulation = ({ strict, replay, faults }: Scenario): boolean =>
  strict === true || (replay?.some(isSimulated) ?? faults.every((fault) => faultEntries[fault].isSimulated))

async function checkWithRealServer(
  scenario: Scenario,
  options: AnyOptions,
  search: Searching,
): Promise<Results> {
  const Real =
    scenario.exec === undefined
      ? (await import('./real/backend.js')).RealBackend
      : (await import('./program/backend.js')).ProgramBackend
  const opening = Real.open(scenario, options.kubeconfig, search.onProgress)
  // It starts while the simulation learns, and whoever needs it first gets its error.
  opening.catch(() => {})
  const isFree = scenario.allowOutside === true || scenario.exec !== undefined
  const real = async (): Promise<Backend> =>
    isFree ? opening : confinedBackend(await opening, options.kubeconfig)
  const onReal = async (): Promise<Results> =>
    checkOn(await real(), scenario, { ...search, states: new Set() })
  try {
    if (scenario.server === 'real') return await onReal()
    return await simulate(scenario, search, realJudge(real, search.onProgress)).catch(
      async (error: unknown) => {
        await opening
        if (error instanceof OutsideCall) throw error
        const reason = messageOf(error).replace(/\.$/, '')
        const needed = whatNeedsSimulation(scenario, options)
        if (needed && !(error instanceof CannotSimulate)) throw error
        const note = `The faults were tried on the real server${needed ? `, without ${needed}` : ''}: ${reason}.`
        const refusal =
          needed && insistsOnSimulation(scenario)
            ? new UsageError(
                `Only a simulation has ${needed}, and this scenario cannot be simulated: ${reason}.`,
              )
            : undefined
        if (!(error instanceof FailsUndisturbed)) {
          if (refusal) throw refusal
          search.onProgress(`Searching on the real server: ${reason}`)
        }
        const results = await onReal()
        if (refusal && results.findings.length === 0) throw refusal
        const failsThereToo = results.findings.some(({ plan }) => plan === 'undisturbed')
        if (!failsThereToo) return { ...results, notes: [note] }
        const confirmed = error instanceof FailsUndisturbed || undefined
        return {
          ...results,
          findings: results.findings.map((finding) => ({ ...finding, ...(confirmed && { confirmed }) })),
        }
      },
    )
  } finally {
    await opening.then(
      (backend) => backend.close(),
      () => {},
    )
  }
}
