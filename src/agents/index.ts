/**
 * Runs agents as Jobs: the resources of `agents.proompteng.ai/v1alpha1`, and their controllers.
 *
 * @packageDocumentation
 */
import type { Controller } from '../index.js'
import { definitionControllers } from './controllers/definitions.js'
import { jobExpiryController } from './controllers/job-expiry.js'
import { podReleaseController } from './controllers/pod-release.js'
import { runController } from './controllers/runs.js'
import { readSettings, type AgentOptions } from './settings.js'

export { readRunLogs, type RunLogEvent } from './logs/read.js'
export { Agent, AgentProvider, ImplementationSpec } from './resources/definitions.js'
export { AgentRun } from './resources/run.js'
export type { AgentOptions }

/**
 * The controllers that run agents. A bad setting throws a `UsageError`.
 *
 * @example
 * const manager = createManager({ controllers: createAgentControllers({ concurrency: { perAgent: 2 } }) })
 * await manager.start()
 */
export function createAgentControllers(options?: AgentOptions): Controller[] {
  const settings = readSettings(options)
  return [
    runController(settings),
    jobExpiryController(settings),
    podReleaseController(settings),
    ...definitionControllers(settings),
  ]
}
