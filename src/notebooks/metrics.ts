import type { ErrorReport } from '../index.js'
import { Counter, Histogram } from '../observe/index.js'
import { isFinal } from './decide/transitions.js'
import type { Job } from './resources/resource.js'

/** The validator's own metrics, beside the runtime's. */
export class NotebookMetrics {
  readonly errors = new Counter({
    name: 'notebook_validation_reconciliation_errors_total',
    help: 'Errors met while reconciling notebook jobs, absorbed conflicts included.',
    labelNames: ['type'],
    registers: [],
  })
  readonly duration = new Histogram({
    name: 'notebook_validation_reconciliation_duration_seconds',
    help: 'The length of a reconcile of a notebook job.',
    buckets: [0.005, 0.025, 0.1, 0.5, 1, 2, 5, 10, 30, 60],
    registers: [],
  })
  readonly verdicts = new Counter({
    name: 'notebook_validation_verdicts_total',
    help: 'Notebook jobs that finished: passed, failed, or with an error that kept the notebook from running.',
    labelNames: ['verdict'],
    registers: [],
  })
  readonly validationTime = new Histogram({
    name: 'notebook_validation_duration_seconds',
    help: 'The time from the start of a notebook job to its verdict, builds and retries included.',
    labelNames: ['verdict'],
    buckets: [5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200],
    registers: [],
  })

  constructor() {
    for (const verdict of ['passed', 'failed', 'error']) this.verdicts.inc({ verdict }, 0)
    for (const type of ['conflict', 'transient', 'capacity', 'retriable', 'terminal'])
      this.errors.inc({ type }, 0)
  }

  count(report: ErrorReport<unknown>): void {
    this.errors.inc({ type: report.conflict ? 'conflict' : report.class.toLowerCase() })
  }

  countVerdict({ status }: Job, previous: Job): void {
    if (!status || !isFinal(status) || isFinal(previous.status)) return
    const verdict = status.phase === 'Succeeded' ? 'passed' : status.results?.length ? 'failed' : 'error'
    const { startTime, completionTime } = status
    this.verdicts.inc({ verdict })
    if (startTime && completionTime)
      this.validationTime.observe({ verdict }, (Date.parse(completionTime) - Date.parse(startTime)) / 1000)
  }
}
