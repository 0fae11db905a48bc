import { Counter, Histogram } from '../observe/index.js'
import { isFinished, type AgentRun } from './resources/run.js'

const buckets = [1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 21_600, 86_400]

/** The agent controller's own metrics, beside the runtime's. */
export class RunMetrics {
  readonly finished = new Counter({
    name: 'agentrun_finished_total',
    help: 'Runs that finished, by phase and reason.',
    labelNames: ['phase', 'reason'],
    registers: [],
  })
  readonly queueTime = new Histogram({
    name: 'agentrun_queue_duration_seconds',
    help: "The time from a run's creation to its first Job.",
    buckets,
    registers: [],
  })
  readonly runTime = new Histogram({
    name: 'agentrun_run_duration_seconds',
    help: "The time from a run's first Job to its end.",
    labelNames: ['phase'],
    buckets,
    registers: [],
  })

  count(run: AgentRun, previous: AgentRun): void {
    const { phase = '', reason = '', startedAt, finishedAt } = run.status ?? {}
    if (startedAt && !previous.status?.startedAt)
      this.queueTime.observe(secondsBetween(run.metadata.creationTimestamp, startedAt))
    if (!isFinished(run) || isFinished(previous)) return
    this.finished.inc({ phase, reason })
    if (startedAt && finishedAt) this.runTime.observe({ phase }, secondsBetween(startedAt, finishedAt))
  }
}

const secondsBetween = (from: string, to: string): number =>
  Math.max(0, Date.parse(to) - Date.parse(from)) / 1000
