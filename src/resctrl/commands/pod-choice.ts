// The agent runs on every node, so the client and the selector's parser are loaded only for the flags that need them.
import { UsageError } from '../../base/usage-error.js'
import type { AccessOptions } from '../../kube/auth/kubeconfig.js'
import type { Logger } from '../../observe/logger.js'
import type { ResctrlAgentOptions } from '../index.js'

export interface ChoiceFlags extends AccessOptions {
  watchNamespace?: string[]
  podSelector?: string
  podPriority?: boolean
}

type Choice = Pick<ResctrlAgentOptions, 'select' | 'priorityOf'>

/** Which pods get an RMID, and in which order. */
export async function podChoice(flags: ChoiceFlags, log: Logger): Promise<Choice> {
  const { watchNamespace = [], podSelector, podPriority, kubeconfig, context } = flags
  if (!podPriority && (kubeconfig ?? context))
    throw new UsageError(
      'Only --pod-priority uses the API server. Add it, or leave out --kubeconfig and --context.',
    )
  const selector = podSelector
    ? (await import('../../kube/selector.js')).compileSelector(podSelector)
    : undefined
  return {
    select: ({ namespace, labels }) =>
      (watchNamespace.length === 0 || watchNamespace.includes(namespace)) &&
      (selector?.matches(labels) ?? true),
    priorityOf: podPriority ? await priorityReader({ kubeconfig, context }, log) : undefined,
  }
}

/** The container runtime is not told a pod's priority. */
async function priorityReader(access: AccessOptions, log: Logger): Promise<Choice['priorityOf']> {
  const [{ createClient }, { Pod }] = await Promise.all([
    import('../../kube/client.js'),
    import('../../kube/kinds.js'),
  ])
  const client = createClient({ ...access, log, timeout: '5s' })
  return async ({ namespace, name }) => (await client.get(Pod, { namespace, name }))?.spec?.priority ?? 0
}
