import type { ApiServer } from '../api-server.js'
import { runAutoscalers } from './autoscalers.js'
import { protectClaims } from './claim-protection.js'
import { ActorContext } from './context.js'
import { countDisruptions } from './disruption.js'
import { GarbageCollector } from './garbage-collector.js'
import { emptyNamespaces, furnishNamespaces } from './namespaces.js'
import type { ActorOptions } from './options.js'
import { countQuotas } from './quota.js'
import { reportUnattended } from './unmodelled.js'
import { runDeployments } from './workloads/deployments.js'
import { runJobs } from './workloads/jobs.js'
import { runReplicaSets } from './workloads/replica-sets.js'
import { runStatefulSets } from './workloads/stateful-sets.js'

export type { Actor, ActorOptions } from './options.js'

/** Starts the model's kube-controller-manager. Pods run only once `startKubelet` has been called too. */
export function startActors(server: ApiServer, options: ActorOptions): { stop(): void } {
  const context = new ActorContext(server, options)
  new GarbageCollector(context)
  furnishNamespaces(context)
  emptyNamespaces(context)
  countQuotas(context)
  protectClaims(context)
  runJobs(context)
  runDeployments(context)
  runReplicaSets(context)
  runStatefulSets(context)
  countDisruptions(context)
  runAutoscalers(context)
  reportUnattended(context)
  return { stop: context.start() }
}
