import { formatDuration } from '../../base/duration.js'
import { UsageError } from '../../base/usage-error.js'
import { sleep, systemClock } from '../../observe/clock.js'
import { createLogger } from '../../observe/logger.js'
import type { ObjectState } from '../../runtime/manager/types.js'
import { interrupted } from '../../command-line/interrupted.js'
import { describeFailure } from '../exit.js'
import type { LogFlags } from '../../command-line/options.js'
import { surviveStrayPromises } from '../run.js'
import { openCluster, type ClusterFlags, type DevCluster } from './cluster.js'
import { ControllerRunner } from './controller-runner.js'
import { refuseDeployedCopy } from './deployed-copy.js'
import type { Sources } from './sources.js'
import { StatusTable } from './status-table.js'

export interface DevFlags extends LogFlags, ClusterFlags {
  apply?: string[]
  watchNamespace?: string[]
  untilSettled?: boolean
  timeout?: number
}

/** A cluster, the controllers that run in it, and the table of their objects. */
export interface DevSession {
  readonly cluster: DevCluster
  /** Prints a line above the table. */
  readonly print: (line: string) => void
  /** Runs until a signal, or with `--until-settled` until the objects settle. Resolves to the exit code. */
  run(sources: Sources): Promise<number>
  stop(): Promise<void>
}

const refreshMs = 100

export async function startDevSession(flags: DevFlags): Promise<DevSession> {
  const { untilSettled = false, timeout = 120_000 } = flags
  if (flags.timeout !== undefined && !untilSettled)
    throw new UsageError('--timeout does nothing without --until-settled. Add it, or remove --timeout.')
  const table = new StatusTable(process.stdout)
  const print = (line: string): void => table.print(line)
  const log = createLogger({
    level: flags.logLevel,
    format: flags.logFormat ?? 'text',
    write: (line) => table.print(line.trimEnd(), process.stderr),
  })

  const cluster = await openCluster(flags, print)
  const runner = new ControllerRunner(cluster, log, flags.watchNamespace)
  let isInterrupted = false
  void interrupted().then(() => (isInterrupted = true))
  surviveStrayPromises(log)

  async function start({ controllers, manifests }: Sources): Promise<void> {
    if (flags.kubeconfig) await refuseDeployedCopy(flags.kubeconfig, controllers, flags.watchNamespace)
    await runner.start(controllers, manifests)
  }

  async function reload(sources: Sources): Promise<void> {
    try {
      await sources.reload()
      await start(sources)
      print('Reloaded.')
    } catch (error) {
      print(`${await describeFailure(error)}\nSave again to retry.`)
    }
  }

  async function run(sources: Sources): Promise<number> {
    await start(sources)
    const deadline = systemClock.monotonic() + timeout
    while (!isInterrupted) {
      const objects = runner.objects()
      table.show(objects, await runner.conflicts())
      const settled = objects.every(isSettled)
      if (untilSettled && (settled || systemClock.monotonic() > deadline))
        return table.conclude(settled ? undefined : `Not settled after ${formatDuration(timeout)}.`)
      if (!untilSettled && sources.haveChanged()) await reload(sources)
      await sleep(systemClock, refreshMs)
    }
    return untilSettled ? table.conclude('Interrupted before it settled.') : 0
  }

  async function stop(): Promise<void> {
    await runner.stop().finally(() => cluster.stop())
  }

  return { cluster, print, run, stop }
}

const isSettled = ({ standing, busy, deleting }: ObjectState): boolean =>
  !busy && !deleting && standing !== undefined && standing.state !== 'Reconciling'
