import { hostname } from 'node:os'
import { toMs, type Duration } from '../../base/duration.js'
import { mostShards } from '../../base/limits.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { UsageError } from '../../base/usage-error.js'
import { checkNamespaces, isDnsSubdomain } from '../../workloads/names.js'

/** How replicas choose the one that works. The rules and defaults are client-go's. */
export interface LeaderElectionOptions {
  /** The name of the Lease. Default: `evenkeel-` and the controller's name. Several controllers have no default. */
  name?: string
  /** Default: that of the pod, or of the kubeconfig's context. */
  namespace?: string
  /** No two replicas may share one. Default: the host name and a random id. */
  identity?: string
  /** How long a standby waits after the last renewal that it saw. Default: 15 s. */
  leaseDuration?: Duration
  /** How long the leader goes on without a renewal. Default: 10 s. */
  renewDeadline?: Duration
  /** The time between renewals, and the longest between a standby's reads of the Lease. Default: 2 s. */
  retryPeriod?: Duration
  /** Splits the objects into this many shards, of which each replica takes an equal share. Default: 1. At most 64. */
  shards?: number
}

export interface ElectionSettings {
  lease: { namespace: string; name: string }
  identity: string
  leaseMs: number
  deadlineMs: number
  retryMs: number
  shards: number
}

const optionNames = 'name namespace identity leaseDuration renewDeadline retryPeriod shards'.split(' ')

/** Checks the options, and fills in their defaults. */
export function electionSettings(
  options: LeaderElectionOptions,
  defaults: { namespace: string; name: () => string; id: () => string },
): ElectionSettings {
  refuseUnknownOptions('leaderElection', options, optionNames)
  const { name = defaults.name(), namespace = defaults.namespace, shards = 1 } = options
  const leaseMs = toMs(options.leaseDuration ?? '15s', 'The lease duration')
  const deadlineMs = toMs(options.renewDeadline ?? '10s', 'The renew deadline')
  const retryMs = toMs(options.retryPeriod ?? '2s', 'The retry period')
  if (!(leaseMs > deadlineMs && deadlineMs > 1.2 * retryMs && retryMs > 0)) {
    throw new UsageError(
      'Leader election needs lease duration > renew deadline > 1.2 × retry period > 0. The defaults are 15s, 10s and 2s.',
    )
  }
  checkNamespaces([namespace])
  if (!isDnsSubdomain(name)) {
    throw new UsageError(
      `"${name}" cannot name a Lease. Use up to 253 lower-case letters and digits, with dots or dashes between them.`,
    )
  }
  if (!Number.isInteger(shards) || shards < 1 || shards > mostShards)
    throw new UsageError(`The number of shards is ${shards}. Use a whole number from 1 to ${mostShards}.`)
  const identity = options.identity || `${hostname()}_${defaults.id()}`
  return { lease: { namespace, name }, identity, leaseMs, deadlineMs, retryMs, shards }
}
