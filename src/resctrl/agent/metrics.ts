import { Counter, Gauge, messageOf, Registry, type Logger } from '../../observe/index.js'
import { inBatches } from '../batches.js'
import { readCounters, type CounterFiles, type DomainCounters } from '../kernel/counters.js'
import type { MonitoringGroup, Resctrl } from '../kernel/resctrl.js'
import type { ResctrlPlugin } from '../plugin/plugin.js'
import { totalOf, UsageMeter, type Usage } from './usage.js'

export interface MetricSources {
  plugin: ResctrlPlugin
  resctrl: Resctrl
  /** Its `release` is called after each scrape. */
  counterFiles: CounterFiles & { release?(): void }
  connected: () => boolean
  perDomain: boolean
  log: Logger
}

interface UsageSeries {
  llcOccupancy: Gauge
  mbmTotal: Counter
  mbmLocal: Counter
}

const perPod = ['namespace', 'pod', 'uid']

/** The agent's metrics. Counters are read on each scrape, so an idle agent reads none. */
export class AgentMetrics extends Registry {
  readonly #sources: MetricSources
  #meters = new Map<string, UsageMeter>()
  #scrape: Promise<string> | undefined

  readonly #usage = this.#usageSeries('', perPod)
  readonly #domainUsage: UsageSeries | undefined
  readonly #pods = this.#gauge('pod_info', 'Each pod, with the state of its group.', [
    ...perPod,
    'group_state',
  ])
  readonly #containers = this.#gauge('pod_containers', 'Containers of the pod.', perPod)
  readonly #reconciled = this.#gauge(
    'pod_reconciled_containers',
    'Containers that are fully monitored.',
    perPod,
  )
  readonly #waiting = this.#gauge('pods_waiting', 'Pods that have no group.')
  readonly #rmidsUsed = this.#gauge('rmids_used', 'Groups of any program, the root left out.')
  readonly #rmidsLimit = this.#gauge('rmids_limit', 'The most groups that can exist, the root left out.')
  readonly #dropped = this.#counter('dropped_events_total', 'Plugin events that were not read in time.')
  readonly #connected = this.#gauge('nri_connected', '1 while the runtime sends events.')

  constructor(sources: MetricSources) {
    super()
    this.#sources = sources
    this.#domainUsage = sources.perDomain ? this.#usageSeries('domain_', [...perPod, 'domain']) : undefined
  }

  /** Scrapes that overlap share one reading. */
  override metrics(): Promise<string> {
    return (this.#scrape ??= this.#refresh()
      .then(() => super.metrics())
      .finally(() => (this.#scrape = undefined)))
  }

  async #refresh(): Promise<void> {
    const { plugin, counterFiles, connected, log } = this.#sources
    const skip = (error: unknown): undefined => void log.debug(messageOf(error))
    const groups = (await this.#readGroups().catch(skip)) ?? new Map<string, MonitoringGroup[]>()
    for (const metric of [this.#pods, this.#containers, this.#reconciled]) metric.reset()
    for (const series of [this.#usage, this.#domainUsage])
      for (const metric of series ? [series.llcOccupancy, series.mbmTotal, series.mbmLocal] : [])
        metric.reset()

    const pods = plugin.snapshot()
    const meters = new Map<string, UsageMeter>()
    await inBatches(
      pods,
      async ({ podUid, name, namespace, groupState, totalContainers, reconciledContainers }) => {
        const labels = { namespace, pod: name, uid: podUid }
        this.#pods.set({ ...labels, group_state: groupState.type }, 1)
        this.#containers.set(labels, totalContainers)
        this.#reconciled.set(labels, reconciledContainers)
        const own = groups.get(podUid)
        const meter = this.#meters.get(podUid) ?? (own && new UsageMeter())
        if (meter) meters.set(podUid, meter)
        const byDomain = own && meter && (await this.#readUsage(own, meter).catch(skip))
        if (byDomain) this.#show(labels, byDomain)
      },
    )
    counterFiles.release?.()
    this.#meters = meters
    this.#waiting.set(pods.filter(({ groupState }) => groupState.type === 'Failed').length)
    this.#dropped.reset()
    this.#dropped.inc(plugin.droppedEvents())
    this.#connected.set(Number(connected()))
  }

  #show(labels: Record<string, string>, byDomain: ReadonlyMap<string, Usage>): void {
    record(this.#usage, labels, totalOf(byDomain.values()))
    if (!this.#domainUsage) return
    for (const [folder, usage] of byDomain)
      record(this.#domainUsage, { ...labels, domain: folder.replace(/^mon_L3_0*(?=\d)/, '') }, usage)
  }

  /** Counts the RMIDs, and returns the groups of each pod. */
  async #readGroups(): Promise<Map<string, MonitoringGroup[]>> {
    const { resctrl } = this.#sources
    this.#rmidsUsed.remove()
    this.#rmidsLimit.remove()
    const groups = await resctrl.listGroups()
    this.#rmidsUsed.set(groups.length + (await resctrl.listControlGroups()).length)
    const limit = await resctrl.groupLimit()
    if (limit !== undefined) this.#rmidsLimit.set(limit)
    const byPod = new Map<string, MonitoringGroup[]>()
    for (const group of groups) {
      if (group.podUid !== undefined) byPod.set(group.podUid, [...(byPod.get(group.podUid) ?? []), group])
    }
    return byPod
  }

  async #readUsage(groups: MonitoringGroup[], meter: UsageMeter): Promise<ReadonlyMap<string, Usage>> {
    const readings = new Map<string, DomainCounters[]>()
    for (const { controlGroup, path } of groups) {
      readings.set(controlGroup, await readCounters(this.#sources.counterFiles, path))
    }
    return meter.update(readings)
  }

  #usageSeries(prefix: string, labels: string[]): UsageSeries {
    return {
      llcOccupancy: this.#gauge(
        `${prefix}llc_occupancy_bytes`,
        'Last-level cache that the pod holds.',
        labels,
      ),
      mbmTotal: this.#counter(`${prefix}memory_bandwidth_bytes_total`, 'Memory traffic of the pod.', labels),
      mbmLocal: this.#counter(
        `${prefix}memory_bandwidth_local_bytes_total`,
        'Traffic of the pod to memory on its own NUMA node.',
        labels,
      ),
    }
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `evenkeel_resctrl_${name}`, help, labelNames, registers: [this] })
  }

  #counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `evenkeel_resctrl_${name}`, help, labelNames, registers: [this] })
  }
}

function record(
  series: UsageSeries,
  labels: Record<string, string>,
  { llcOccupancy, mbmTotal, mbmLocal }: Usage,
): void {
  if (llcOccupancy !== undefined) series.llcOccupancy.set(labels, Number(llcOccupancy))
  if (mbmTotal !== undefined) series.mbmTotal.inc(labels, Number(mbmTotal))
  if (mbmLocal !== undefined) series.mbmLocal.inc(labels, Number(mbmLocal))
}
