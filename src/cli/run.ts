import { Command } from 'commander'
import type { AccessOptions } from '../kube/auth/kubeconfig.js'
import { keepHeapSmall } from '../base/heap.js'
import { mostShards } from '../base/limits.js'
import { messageOf, UsageError } from '../base/usage-error.js'
import type { Logger } from '../observe/logger.js'
import type { ManagerOptions } from '../runtime/manager/types.js'
import { interrupted } from '../command-line/interrupted.js'
import * as options from '../command-line/options.js'

interface Flags extends AccessOptions, options.LogFlags, options.ServingFlags, options.WebhookFlags {
  watchNamespace?: string[]
  leaderElect?: boolean
  leaderElectionId?: string
  leaderElectionNamespace?: string
  leaderElectLeaseDuration?: number
  leaderElectRenewDeadline?: number
  leaderElectRetryPeriod?: number
  shards?: number
  shutdownTimeout?: number
  requestTimeout?: number
  watchTimeout?: number
}

/** `evenkeel run`: controllers against a real cluster. */
export function runCommand(): Command {
  const { durationOption: duration } = options
  const command = new Command('run')
    .description('run controllers against KUBECONFIG, or the cluster that this pod is in')
    .argument('<module...>', options.moduleHelp)
  options
    .withServingOptions(options.withAccessOptions(command))
    .addOption(options.watchNamespaceOption('watch only these namespaces').env('WATCH_NAMESPACE'))
    .option('--leader-elect', 'work only while holding a Lease, so that replicas can stand by')
    .option(
      '--shards <count>',
      `split the objects among the replicas, 1 to ${mostShards}; implies --leader-elect`,
      options.wholeNumberFrom(1, mostShards),
    )
    .option(
      '--leader-election-id <name>',
      'the Lease; default: "evenkeel-" and the controller\'s name; several need one',
    )
    .option('--leader-election-namespace <name>', "default: the pod's, or the kubeconfig's")
    .addOption(
      duration('--leader-elect-lease-duration', 'how long a standby waits for a silent leader; default: 15s'),
    )
    .addOption(
      duration('--leader-elect-renew-deadline', 'how long the leader goes on unrenewed; default: 10s'),
    )
    .addOption(duration('--leader-elect-retry-period', 'the time between renewals; default: 2s'))
    .addOption(duration('--shutdown-timeout', 'how long to wait for reconciles at shutdown; default: 25s'))
    .addOption(duration('--request-timeout', 'the deadline of each request; default: 60s'))
    .addOption(duration('--watch-timeout', 'the longest silence on a watch; default: 90s'))
  options.withWebhookOptions(command, 'named as the Lease')
  return options.withLogOptions(command).action(run)
}

async function run(modules: string[], flags: Flags): Promise<void> {
  // This process is ours to tune. That comes first, since loading the modules lets the heap grow.
  keepHeapSmall()
  const { collectDefaultMetrics, createLogger } = await import('../observe/index.js')
  const { flushSpans } = await import('../observe/tracing.js')
  const { createManager } = await import('../runtime/manager/manager.js')
  const { loadControllers } = await import('./modules.js')
  const { kubeconfig, context, shutdownTimeout, requestTimeout, watchTimeout } = flags
  const log = createLogger({ level: flags.logLevel, format: flags.logFormat })
  const manager = createManager({
    leaderElection: electionIn(flags),
    controllers: await loadControllers(modules),
    namespaces: flags.watchNamespace,
    metricsAddress: flags.metricsBindAddress,
    healthProbeAddress: flags.healthProbeBindAddress,
    webhooks: options.webhookOptionsIn(flags),
    kubeconfig,
    context,
    shutdownTimeout,
    requestTimeout,
    watchTimeout,
    log,
  })
  // Sampling the event loop at the default 10 ms would be most of an idle controller's CPU time.
  collectDefaultMetrics({ register: manager.registry, eventLoopMonitoringPrecision: 500 })
  // These gauges are named like counters, which promtool rejects. Each is the sum of another that stays.
  for (const what of ['handles', 'requests', 'resources'])
    manager.registry.removeSingleMetric(`nodejs_active_${what}_total`)
  surviveStrayPromises(log)
  void interrupted().then(() => {
    log.info('Shutting down')
    return manager.stop()
  })
  await manager.start()
  await manager.stopped.finally(flushSpans)
}

/** One forgotten `await` in one reconcile should not stop the work on every other object. */
export function surviveStrayPromises(log: Logger): void {
  process.on('unhandledRejection', (error) => {
    const stack = error instanceof Error ? error.stack : undefined
    log.error({ error: messageOf(error), stack }, 'A promise that nothing awaited was rejected')
  })
}

function electionIn(flags: Flags): ManagerOptions['leaderElection'] {
  const election = {
    name: flags.leaderElectionId,
    namespace: flags.leaderElectionNamespace,
    leaseDuration: flags.leaderElectLeaseDuration,
    renewDeadline: flags.leaderElectRenewDeadline,
    retryPeriod: flags.leaderElectRetryPeriod,
    shards: flags.shards,
  }
  if (flags.leaderElect || flags.shards !== undefined) return election
  if (Object.values(election).every((value) => value === undefined)) return false
  throw new UsageError('The leader election flags do nothing without --leader-elect. Add it, or remove them.')
}
