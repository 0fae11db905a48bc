import { readlink } from 'node:fs/promises'
import {
  createLogger,
  serveMetrics,
  serveProbes,
  systemClock,
  toMs,
  UsageError,
  type Clock,
  type Duration,
  type Logger,
} from '../../observe/index.js'
import { ResctrlError } from '../errors.js'
import { HiddenThreads, openCgroups, type ThreadSource } from '../kernel/cgroups.js'
import type { FileSystem } from '../kernel/file-system.js'
import { OpenCounters } from '../kernel/open-counters.js'
import { openResctrl } from '../kernel/resctrl.js'
import { connectNri, type NriConnection } from '../nri/connection.js'
import { ResctrlPlugin, type ResctrlPluginOptions } from '../plugin/plugin.js'
import { AgentMetrics } from './metrics.js'
import { RetryScheduler } from './retry-scheduler.js'

/** Options of {@link startResctrlAgent}. */
export interface ResctrlAgentOptions extends Pick<ResctrlPluginOptions, 'select' | 'priorityOf'> {
  /** Default: `/var/run/nri/nri.sock`. */
  nriSocket?: string
  /** Default: where resctrl is mounted. */
  resctrlRoot?: string
  /** Default: `/sys/fs/cgroup`. */
  cgroupRoot?: string
  /** Mounts resctrl if it is not mounted. Default: false. */
  autoMount?: boolean
  /** The wait between passes, 10 ms or more. Default: 10 s. */
  retryInterval?: Duration
  /** Also serves each pod's counters for each cache domain. Default: false. */
  perDomain?: boolean
  /** `'0'` serves nothing. Default: `':8080'`. */
  metricsBindAddress?: string
  /** `'0'` serves nothing. Default: `':8081'`. */
  healthProbeBindAddress?: string
  /** Default: a logger at level `info`. */
  log?: Logger
  /** Default: the machine's own. */
  clock?: Clock
  /** Default: the machine's own. */
  fileSystem?: FileSystem
}

/** A running agent. */
export interface ResctrlAgent {
  readonly metricsPort: number | undefined
  readonly healthProbePort: number | undefined
  /** Leaves every group in place, so that the next agent continues with the same counters. */
  stop(): Promise<void>
}

/**
 * Runs everything that `evenkeel resctrl` does: the plugin, its connection, retries, metrics and probes.
 *
 * @example
 * const agent = await startResctrlAgent({ retryInterval: '5s' })
 * process.once('SIGTERM', () => void agent.stop())
 */
export async function startResctrlAgent(options: ResctrlAgentOptions = {}): Promise<ResctrlAgent> {
  const {
    log = createLogger(),
    clock = systemClock,
    fileSystem,
    autoMount,
    select,
    priorityOf,
    perDomain = false,
  } = options
  const intervalMs = toMs(options.retryInterval ?? '10s', 'The retry interval (RESCTRL_RETRY_INTERVAL)')
  if (intervalMs < 10) {
    throw new UsageError(`The retry interval (RESCTRL_RETRY_INTERVAL) is ${intervalMs}ms. Use 10ms or more.`)
  }
  const resctrl = await openResctrl({ root: options.resctrlRoot, autoMount, fileSystem }).catch(
    (cause: unknown) => {
      throw cause instanceof ResctrlError ? new UsageError(cause.message, { cause }) : cause
    },
  )
  const cgroups = await openCgroups({ root: options.cgroupRoot, fileSystem })
  await warnOfPidNamespace(log)

  // Each pass retries a container whose threads are hidden, so this is renewed for as long as the problem
  // lasts.
  let hidden: { message: string; until: number } | undefined
  const threads = watchForHidden(cgroups, ({ message }) => {
    hidden = { message, until: clock.monotonic() + 2 * intervalMs }
  })
  const plugin = new ResctrlPlugin({ resctrl, threads, log, select, priorityOf })
  const scheduler = new RetryScheduler({ plugin, intervalMs, clock, log })
  const stopping = new AbortController()
  const parts: ({ close(): void | Promise<void> } | undefined)[] = []
  const stop = async (): Promise<void> => {
    stopping.abort()
    scheduler.stop()
    for (const part of parts.splice(0).reverse()) await part?.close()
  }

  try {
    let connection: NriConnection | undefined = undefined
    const nriProblem = (): string | undefined => (connection ? connection.problem : 'Starting.')
    const openCounters = new OpenCounters()
    parts.push({ close: () => openCounters.release() })
    const registry = new AgentMetrics({
      plugin,
      resctrl,
      log,
      perDomain,
      counterFiles: fileSystem ?? openCounters,
      connected: () => nriProblem() === undefined,
    })
    const metrics = await serveMetrics(options.metricsBindAddress ?? ':8080', registry)
    parts.push(metrics)
    const probes = await serveProbes(options.healthProbeBindAddress ?? ':8081', {
      healthz: () => (scheduler.stuck ? 'A call to resctrl or the cgroups has not returned.' : undefined),
      readyz: () =>
        nriProblem() ??
        scheduler.problem ??
        (hidden && clock.monotonic() < hidden.until ? hidden.message : undefined),
    })
    parts.push(probes)
    connection = connectNri(plugin, { socket: options.nriSocket, log, clock })
    parts.push(connection)
    void handleEvents(plugin, scheduler, log, stopping.signal)
    const ports = { metricsPort: metrics?.port, healthProbePort: probes?.port }
    log.info({ root: resctrl.root, ...ports }, 'The resctrl agent has started')
    return { ...ports, stop }
  } catch (error) {
    await stop()
    throw error
  }
}

async function handleEvents(
  plugin: ResctrlPlugin,
  scheduler: RetryScheduler,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const waiting = new Set<string>()
  for await (const event of plugin.events(signal)) {
    log.debug(event, 'Pod changed')
    const uid = event.podUid
    if (event.type === 'Removed') {
      if (!waiting.delete(uid)) scheduler.retrySoon()
    } else if (event.groupState.type === 'Exists') {
      if (waiting.delete(uid)) log.info({ uid, path: event.groupState.path }, 'A waiting pod has its group')
    } else {
      // The first pod to wait may only need an RMID that was just freed, as after a start that removed old
      // groups.
      if (waiting.size === 0) scheduler.retrySoon()
      waiting.add(uid)
    }
  }
}

function watchForHidden(source: ThreadSource, onHidden: (error: Error) => void): ThreadSource {
  return {
    hasVanished: (cgroupParent) => source.hasVanished(cgroupParent),
    hasExited: source.hasExited?.bind(source),
    listThreads: (cgroupsPath) =>
      source.listThreads(cgroupsPath).catch((error: unknown) => {
        if (error instanceof HiddenThreads) onHidden(error)
        throw error
      }),
  }
}

// The kernel gives its first PID namespace this fixed number.
const hostPidNamespace = 'pid:[4026531836]'

/**
 * This is only a warning, because a node that is itself a container, as in kind, has its own PID namespace.
 */
async function warnOfPidNamespace(log: Logger): Promise<void> {
  if ((await readlink('/proc/self/ns/pid').catch(() => hostPidNamespace)) === hostPidNamespace) return
  log.warn("This is not the host's PID namespace. Unless the node is itself a container, set hostPID: true.")
}
