import { defineController, type Controller } from '../../index.js'
import { ConfigMap, Event, Pod } from '../../kube/kinds.js'
import { readPodFiles } from '../runner/assets.js'
import { selectorFor } from '../manifests/children.js'
import { NotebookMetrics } from '../metrics.js'
import { reconcile } from './reconcile.js'
import { NotebookValidationJob } from '../resources/resource.js'
import { readSettings, type NotebookOptions } from '../settings.js'
import { PipelineRun, TaskRun } from '../resources/tekton.js'
import { recordFailure } from '../decide/transitions.js'

/**
 * The controllers of the notebook validator. It throws a `UsageError` for a bad setting.
 *
 * @example
 * const controllers = createNotebookControllers({ registry: 'registry.example.com/notebooks' })
 * await createManager({ controllers }).start()
 */
export function createNotebookControllers(options?: NotebookOptions): Controller[] {
  const deps = { settings: readSettings(options), podFiles: readPodFiles() }
  const metrics = new NotebookMetrics()
  const controller = defineController(NotebookValidationJob, {
    owns: [
      { kind: Pod, selector: selectorFor('validation'), verbs: ['logs'] },
      { kind: ConfigMap, selector: selectorFor('runner') },
      { kind: PipelineRun, selector: selectorFor('build'), optional: true },
    ],
    watches: [{ kind: TaskRun, selector: selectorFor('build'), optional: true }],
    reads: [Event],
    verbs: ['delete'],
    retry: { delays: ['1m', '2m', '5m'], transientDelay: '1m', reconcileStalled: true },
    reconcile(job, ctx) {
      const stopTimer = metrics.duration.startTimer()
      return reconcile(job, ctx, deps).finally(stopTimer)
    },
    onFailure: recordFailure,
    onError: (_, report) => metrics.count(report),
    onStatusChange: (job, previous) => metrics.countVerdict(job, previous),
    metrics: [metrics.errors, metrics.duration, metrics.verdicts, metrics.validationTime],
  })
  return [controller]
}
