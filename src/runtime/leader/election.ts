import type { ElectorDeps } from './elector.js'

/** Decides which shards this replica works on. Plain leader election has one shard, whose Lease is the main one. */
export interface Election {
  /** Whether every Lease that this replica works under is certain to be its own still. */
  readonly leading: boolean
  /** Resolves or rejects when the shutdown begins, if not before. */
  run(): Promise<void>
  /** Says whether this replica is unable to work, and so should leave its shards to others. */
  standBy?(isUnable: boolean): void
  /** Hands over each shard as soon as its own reconciles have ended. */
  drain?(): Promise<void>
  /** Call it only when nothing more will be written. */
  release(): Promise<void>
}

/** What a replica does with the shards that it wins. */
export interface ShardWorker {
  /** `isFirst` says that no one can have worked on them before, since this replica made the only Lease. */
  start(shards: readonly number[], term: { isFirst: boolean }): Promise<void>
  /** Starts no more reconciles in the shard, and resolves when nothing more will be written for it. */
  stop(shard: number): Promise<void>
  /** Stops every shard, and aborts the reconciles and their requests. Resolves when they have ended. */
  interrupt(): Promise<void>
}

export interface ElectionDeps extends ElectorDeps {
  worker: ShardWorker
  onLeading: (lease: string, leading: boolean) => void
  /** A Lease is lost, and only the end of this replica can make sure that it does no more under it. */
  onLost: (lease: string) => void
  onFailure: (error: Error) => void
  /** From here on, no shard is taken. */
  draining: AbortSignal
  /** From here on, no Lease is renewed. */
  halted: AbortSignal
}
