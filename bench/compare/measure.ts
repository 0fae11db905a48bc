// Takes the runs that the results file still lacks, one contender after another.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os'
import { dirname, resolve } from 'node:path'
import { messageOf } from 'evenkeel/observe'
import type { Cluster } from 'evenkeel/testing'
import { Arena } from './arena.js'
import { build, type Contender, type ContenderName } from './contenders.js'
import { appendRun, readRuns, sameCase, type Case, type Run, type ScenarioName } from './results.js'
import { scenarios, type Load } from './scenarios.js'

export interface Plan {
  scenarios: readonly ScenarioName[]
  contenders: readonly ContenderName[]
  sizes?: number[]
  runs: number
  limit?: number
  fullSeconds: number
  results: string
  redo?: boolean
  cpuProf?: boolean
}

type Outcome = Pick<Run, 'figures' | 'unfinished'>

export async function measure(plan: Plan): Promise<void> {
  const profiles = plan.cpuProf ? resolve(dirname(plan.results), 'profiles') : undefined
  const built = plan.contenders.map((name) => {
    console.error(`Building ${name}…`)
    return { name, contender: build[name]({ profiles }) }
  })
  const earlier = plan.redo || profiles ? [] : readRuns(plan.results)

  // Each round covers everything, so a comparison that is cut short is still a whole one.
  for (let round = 0; round < plan.runs; round++) {
    const first = round % built.length
    for (const scenario of plan.scenarios) {
      for (const size of plan.sizes ?? [scenarios[scenario].size]) {
        for (const { name, contender } of [...built.slice(first), ...built.slice(0, first)]) {
          const wanted = { scenario, size, contender: name }
          if (earlier.filter((run) => sameCase(run, wanted)).length > round) continue
          const record = (run: Run): void => {
            console.log(describe(run))
            if (!profiles) appendRun(plan.results, { ...run, replacesEarlier: plan.redo && round === 0 })
          }
          await runCase(wanted, contender, plan, record).catch((error: unknown) => {
            console.error(`${scenario} ${size} ${name}: FAILED: ${messageOf(error)}`)
            process.exitCode = 1
          })
        }
      }
    }
  }
  console.error(
    profiles ? `Profiles are in ${profiles}. No run was recorded.` : `Runs are in ${plan.results}.`,
  )
}

async function runCase(
  wanted: Case,
  contender: Contender,
  plan: Plan,
  record: (run: Run) => void,
): Promise<void> {
  const { after, limitSeconds } = scenarios[wanted.scenario]
  const load = { size: wanted.size, fullSeconds: plan.fullSeconds }
  const [loadAverage = 0] = loadavg()
  const arena = await Arena.open(contender)
  try {
    const setting = { loadAverage, machine: machineOf(arena.cluster), versions: contender.versions }
    for (const scenario of after ? [after, wanted.scenario] : [wanted.scenario]) {
      const time = new Date().toISOString()
      const cpuBefore = process.cpuUsage()
      const outcome = arena.signal.aborted
        ? { figures: {}, unfinished: 'the objects never settled' }
        : await withinLimit(arena, scenario, load, plan.limit ?? limitSeconds)
      const { user, system } = process.cpuUsage(cpuBefore)
      record({ ...wanted, scenario, ...outcome, time, driverCpuSeconds: (user + system) / 1e6, ...setting })
    }
  } finally {
    await arena.close()
  }
}

/** Running out of time is a result. Anything else that goes wrong is thrown, and records nothing. */
async function withinLimit(arena: Arena, name: ScenarioName, load: Load, seconds: number): Promise<Outcome> {
  const { signal, widgets } = arena
  const unlessEnded = <T>(work: Promise<T>): Promise<T> =>
    Promise.race([work, once(signal, 'abort').then(() => Promise.reject(signal.reason))])
  const outOfTime = new Error(`The end state could not be confirmed within ${seconds} s.`)
  const limit = setTimeout(arena.fail, seconds * 1000, outOfTime)
  widgets.served = 0
  try {
    const figures = await unlessEnded(scenarios[name].measure(arena, load)).catch((error: unknown) => {
      if (signal.reason !== outOfTime) throw signal.reason ?? error
    })
    if (!figures) {
      const unfinished = `${widgets.served.toLocaleString('en')} changes served in ${seconds} s`
      return { figures: arena.controller.usage(), unfinished }
    }
    limit.refresh()
    await unlessEnded(widgets.checkEndState())
    return { figures }
  } finally {
    clearTimeout(limit)
  }
}

function machineOf({ programs }: Cluster): string {
  const versionOf = (program: string): string | undefined =>
    /\d+\.\d+\.\d+/.exec(execFileSync(program, ['--version'], { encoding: 'utf8' }))?.[0]
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`
  return `${hardware}, Linux, kube-apiserver ${versionOf(programs['kube-apiserver'])}, etcd ${versionOf(programs.etcd)}`
}

function describe({
  scenario,
  size,
  contender,
  figures,
  unfinished,
  loadAverage,
  driverCpuSeconds,
}: Run): string {
  const numbers = Object.entries({ ...figures, driverCpuSeconds, loadAverage }).map(
    ([name, value]) => `${name}=${Number(value.toFixed(2))}`,
  )
  return `${scenario} ${size} ${contender}: ${unfinished ? `NOT FINISHED (${unfinished}) ` : ''}${numbers.join(' ')}`
}
