import { defineController, standingOf, type Controller, type Result } from '../../index.js'
import { checkImplementation, checkProvider, checkSystemPrompt } from '../decide/checks.js'
import { wait, type Refusal, type Wait } from '../decide/refusal.js'
import { Agent, AgentProvider, ImplementationSpec } from '../resources/definitions.js'
import type { Settings } from '../settings.js'

/** These only report, in each object's conditions, what would keep a run from using it. */
export const definitionControllers = ({ conflictRetry }: Settings): Controller[] => [
  defineController(Agent, {
    watches: [AgentProvider],
    conflictRetry,
    async reconcile(agent, ctx) {
      const { name } = agent.spec.providerRef
      const missing = (await ctx.get(AgentProvider, name))
        ? undefined
        : wait('MissingProvider', `Waiting for AgentProvider ${name}`)
      return report(agent, checkSystemPrompt(agent) ?? missing, ctx.now())
    },
  }),
  defineController(AgentProvider, {
    conflictRetry,
    reconcile: (provider, ctx) => report(provider, checkProvider(provider), ctx.now()),
  }),
  defineController(ImplementationSpec, {
    conflictRetry,
    reconcile: (task, ctx) => report(task, checkImplementation(task.spec), ctx.now()),
  }),
]

function report(
  object: Agent | AgentProvider | ImplementationSpec,
  fault: Refusal | Wait | undefined,
  now: number,
): Result<Agent> {
  const isNews = standingOf(object)?.message !== (fault?.message ?? '')
  const status = isNews ? { updatedAt: new Date(now).toISOString() } : {}
  if (!fault) return { status }
  return fault.is === 'waiting' ? { status, waiting: fault } : { status, failed: fault }
}
