import { UsageError } from '../../base/usage-error.js'
import { controllersIn, type Definition } from '../define/definitions.js'

// Objects in clusters carry these names, and replicas find each other by them. So no name here may ever change.

/** The built-in agents have this controller, and their names do not. */
const unnamedController = 'agentrun-pod'

/** The Leases of `agents`, alone and with `notebooks`. These sets of controllers are fixed, so they need no name. */
const builtInLeases = [
  'evenkeel-agent-agentprovider-agentrun-agentrun-job-implementationspec',
  'evenkeel-agent-agentprovider-agentrun-agentrun-job-implementationspec-notebookvalidationjob',
]

export const asNamePart = (controller: string): string => controller.toLowerCase().replace(/[^a-z\d]+/g, '-')

/** The controllers' names, as a default name holds them. Admissions do not count. */
export const namePartsOf = (definitions: readonly Definition[]): string[] =>
  controllersIn(definitions)
    .filter(({ name }) => name !== unnamedController)
    .map(({ name }) => asNamePart(name))
    .sort()

/** The default name of a program's service account and roles, and without an election of its webhooks' Service. */
export const defaultProgramName = (definitions: readonly Definition[]): string =>
  `evenkeel-${namePartsOf(definitions).join('-') || 'webhooks'}`.slice(0, 253).replace(/-$/, '')

/** Several controllers have no default, since one that is made of their names would change when one is added. */
export function defaultLeaseName(definitions: readonly Definition[]): string {
  const name = defaultProgramName(definitions)
  if (controllersIn(definitions).length <= 1 || builtInLeases.includes(name)) return name
  throw new UsageError(
    `Leader election for several controllers needs the name of a Lease. ${howToNameTheLease}`,
  )
}

export const howToNameTheLease =
  'Give it as --leader-election-id, or as leaderElection: { name }. If a release of this program is running, give the name ' +
  'of the Lease that it holds, or both would lead: "kubectl get leases -n NAMESPACE" shows it, with one of its pods as the ' +
  'holder. With shards, it is the Lease with no "-shard-" ending. Otherwise, choose any name and keep it.'
