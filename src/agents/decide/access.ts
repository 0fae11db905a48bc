// Which Secrets and service accounts a run may choose. Without this, whoever may create a run could read any Secret.
import type { RunStatus } from '../resources/run-status.js'
import type { AgentRun } from '../resources/run.js'
import { stepsOf } from './attempt.js'
import { isFromBeforeAllowLists } from './earlier-releases.js'
import { invalid, type Refusal } from './refusal.js'
import { pullSecretsOf, type Task } from './task.js'

const reasons = {
  allowedSecrets: 'SecretNotAllowed',
  allowedServiceAccounts: 'ServiceAccountNotAllowed',
  allowedImplementationSourceProviders: 'SourceProviderNotAllowed',
}

/** A name that a run has chosen, and the list of its Agent that must have it. */
interface Choice {
  list: keyof typeof reasons
  field: string
  name: string
}

const chosen = (list: Choice['list'], field: string, names: (string | undefined)[] = []): Choice[] =>
  names.flatMap((name) => (name ? [{ list, field, name }] : []))

/** Each Secret and service account that the run names, in any of its steps. */
function choicesOf(run: AgentRun): Choice[] {
  const { secrets, workload, workspace, runtime } = run.spec
  const { config = {} } = runtime
  const inVolumes = (owner: string, { volumes = [] }: typeof workload = {}): Choice[] =>
    chosen(
      'allowedSecrets',
      `${owner}.workload.volumes`,
      volumes.map(({ secretName }) => secretName),
    )
  const accountField = config.serviceAccount ? 'serviceAccount' : 'serviceAccountName'
  return [
    ...chosen('allowedSecrets', 'spec.secrets', secrets),
    ...inVolumes('spec', workload),
    ...stepsOf(run).flatMap((step, index) => inVolumes(`spec.workflow.steps[${index}]`, step.workload)),
    ...chosen('allowedSecrets', 'spec.workspace.git.credentialsSecret', [workspace?.git?.credentialsSecret]),
    ...chosen('allowedSecrets', 'spec.runtime.config.imagePullSecrets', pullSecretsOf({ config })),
    ...chosen('allowedServiceAccounts', `spec.runtime.config.${accountField}`, [config[accountField]]),
  ]
}

export function checkAccess({
  run,
  agent,
  implementation,
  defaultServiceAccount,
}: Task): Refusal | undefined {
  const isAllowed = ({ list, name }: Choice): boolean => {
    const allowed = agent.spec.security?.[list] ?? []
    if (list === 'allowedServiceAccounts' && name === defaultServiceAccount) return true
    // A source's provider only says where a task came from, and gives no access.
    const emptyAllowsAll = list === 'allowedImplementationSourceProviders' || isFromBeforeAllowLists(run)
    return allowed.length === 0 ? emptyAllowsAll : allowed.includes(name) || allowed.includes('*')
  }
  const refused = [
    ...choicesOf(run),
    ...chosen('allowedImplementationSourceProviders', "The implementation's source.provider", [
      implementation.source?.provider,
    ]),
  ].find((choice) => !isAllowed(choice))
  if (!refused) return undefined
  const { list, field, name } = refused
  return invalid(
    reasons[list],
    `${field} names ${name}, which spec.security.${list} of Agent ${agent.metadata.name} lacks. Add it there, and create the run again.`,
  )
}

/** What must be stored with a run's first phase, and before its first Job, or it would pass for an earlier release's. */
export const accessStatus = (run: AgentRun): Pick<RunStatus, 'emptyListAllowsAll'> =>
  choicesOf(run).length > 0 ? { emptyListAllowsAll: isFromBeforeAllowLists(run) } : {}
