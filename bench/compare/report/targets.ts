// Evenkeel's figures against what it is held to.
import type { ContenderName } from '../contenders.js'
import type { FigureName, Run, ScenarioName } from '../results.js'
import { scenarios } from '../scenarios.js'
import { formatNumber, markdownTable, summarise } from './figures.js'

type Target = [title: string, value: number, unit: string, mustReach: number, aim?: number]

export function targetTable(runs: readonly Run[]): string {
  const small = scenarios.converge.size
  const large = scenarios.restart.size
  const of = (contender: ContenderName, scenario: ScenarioName, figure: FigureName, size?: number): number =>
    summarise(runs, { contender, scenario, size: size ?? scenarios[scenario].size }, figure)?.median ?? NaN
  const own = (scenario: ScenarioName, figure: FigureName, size?: number): number =>
    of('evenkeel', scenario, figure, size)
  const ratio = (scenario: ScenarioName, figure: FigureName, size?: number): number => {
    const variants = [of('cr-update', scenario, figure, size), of('cr-apply', scenario, figure, size)]
    const measured = variants.filter(Number.isFinite)
    return measured.length > 0 ? own(scenario, figure, size) / Math.min(...measured) : NaN
  }
  const at = (size: number): string => `at ${formatNumber(size)}`
  const cpuEach = (size: number): number => own('converge', 'cpuSeconds', size) / size
  const atBothSizes = (target: (size: number) => Target): Target[] => [small, large].map(target)

  const targets: Target[] = [
    ...atBothSizes((size) => [`CPU ${at(size)}`, ratio('converge', 'cpuSeconds', size), 'x', 1, 0.7]),
    [`Peak memory ${at(small)}`, own('converge', 'peakMegabytes', small), ' MB', 130, 100],
    [`Peak memory ${at(large)}`, ratio('converge', 'peakMegabytes', large), 'x', 1, 0.6],
    ...atBothSizes((size) => [
      `Wall time ${at(size)}`,
      ratio('converge', 'wallSeconds', size),
      'x',
      1.15,
      0.9,
    ]),
    ['p99 latency', ratio('latency', 'p99Ms'), 'x', 1.15, 0.9],
    ...atBothSizes((size) => [
      `Reconciles an object ${at(size)}`,
      own('converge', 'reconcilesEach', size),
      '',
      1,
    ]),
    ...atBothSizes((size) => [
      `Conflicts with itself ${at(size)}`,
      own('converge', 'conflicts', size),
      '',
      0,
    ]),
    ['Refused writes while the quota is full', ratio('quota', 'refused'), 'x', 0.1],
    [`Its own CPU an object, ${at(large)} over ${at(small)}`, cpuEach(large) / cpuEach(small), 'x', 1.1],
    ['Start to ready', own('start', 'readySeconds'), ' s', 1, 0.5],
  ]
  return markdownTable(['Figure', 'Evenkeel', 'Must reach', 'Aim', 'Outcome'], targets.map(row))
}

function row([title, value, unit, mustReach, aim]: Target): string[] {
  const show = (number = NaN): string => (Number.isNaN(number) ? '' : formatNumber(number) + unit)
  return [title, show(value), show(mustReach), show(aim), outcome(value, mustReach, aim)]
}

function outcome(value: number, mustReach: number, aim = -Infinity): string {
  if (Number.isNaN(value)) return 'not measured'
  if (value > mustReach) return '**missed**'
  return value > aim ? 'reached' : 'reached, and the aim too'
}
