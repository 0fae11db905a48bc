import type { ErrorReport } from '../index.js'
import { Counter, Histogram } from '../observe/index.js'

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

  constructor() {
    for (const type of ['conflict', 'transient', 'capacity', 'retriable', 'terminal'])
      this.errors.inc({ type }, 0)
  }

  count(report: ErrorReport<unknown>): void {
    this.errors.inc({ type: report.conflict ? 'conflict' : report.class.toLowerCase() })
  }
}
