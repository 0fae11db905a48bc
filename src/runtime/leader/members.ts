import type { Lease } from '../../kube/kinds.js'
import type { Clock } from '../../observe/clock.js'
import type { ElectionSettings } from './options.js'
import {
  holderOfShards,
  membersAnnotation,
  shardedLabel,
  standbyMark,
  type ShardedWork,
} from './shard-names.js'

type Metadata = Lease['metadata']

/**
 * The replicas that split the shards among them. They hold the main Lease together and list themselves in it. So one
 * write says that a replica is alive, and keeps out every replica that would split the objects in another way.
 */
export class Members {
  readonly holder: string
  /** A standby is a member that takes no share, since it is leaving or cannot work. */
  isStandby = false
  readonly #settings: ElectionSettings
  readonly #clock: Clock
  /** Each member's line, with the time at which we first saw it. */
  #lines = new Map<string, number>()

  constructor(settings: ElectionSettings, { controllers }: ShardedWork, clock: Clock) {
    this.holder = holderOfShards(settings.shards, controllers)
    this.#settings = settings
    this.#clock = clock
  }

  /** How many shards are due to this replica, if it is listed. The oldest members get what does not divide. */
  get share(): number | undefined {
    const { shards } = this.#settings
    const working = [...this.#lines.keys()].filter((line) => !line.includes(` ${standbyMark} `))
    const size = working.length
    const rank = working.findIndex((line) => this.#isOurs(line))
    return rank < 0 ? undefined : Math.floor(shards / size) + Number(rank < shards % size)
  }

  observe(stored: Lease): void {
    const now = this.#clock.monotonic()
    this.#lines = new Map(this.#linesIn(stored).map((line) => [line, this.#lines.get(line) ?? now]))
  }

  forget(): void {
    this.#lines.clear()
  }

  /** The labels and annotations of a claim. */
  withUs(stored: Lease | undefined, renewTime: string): Pick<Metadata, 'labels' | 'annotations'> {
    const ours = [renewTime, ...(this.isStandby ? [standbyMark] : []), this.#ourName].join(' ')
    const lines = this.#liveLines(stored).map((line) => (this.#isOurs(line) ? ours : line))
    return {
      labels: { ...stored?.metadata.labels, [shardedLabel]: 'true' },
      annotations: {
        ...stored?.metadata.annotations,
        [membersAnnotation]: [...new Set([...lines, ours])].join('\n'),
      },
    }
  }

  withoutUs(stored: Lease): { metadata: Metadata; othersRemain: boolean } {
    const others = this.#liveLines(stored).filter((line) => !this.#isOurs(line))
    const annotations = { ...stored.metadata.annotations, [membersAnnotation]: others.join('\n') }
    return { metadata: { ...stored.metadata, annotations }, othersRemain: others.length > 0 }
  }

  /** A member whose line has not changed for the whole duration is past its renew deadline, and has stopped. */
  #liveLines(stored: Lease | undefined): string[] {
    const now = this.#clock.monotonic()
    const durationMs = (stored?.spec?.leaseDurationSeconds ?? 0) * 1000
    return this.#linesIn(stored).filter((line) => now - (this.#lines.get(line) ?? now) < durationMs)
  }

  #linesIn(stored: Lease | undefined): string[] {
    if (stored?.spec?.holderIdentity !== this.holder) return []
    return stored.metadata.annotations?.[membersAnnotation]?.split('\n').filter(Boolean) ?? []
  }

  get #ourName(): string {
    return encodeURIComponent(this.#settings.identity)
  }

  #isOurs(line: string): boolean {
    return line.endsWith(` ${this.#ourName}`)
  }
}
