import { UsageError } from '../../base/usage-error.js'
import type { Client } from '../../kube/client-types.js'
import { resourceName } from '../../kube/kind.js'
import type { World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { configOf } from '../define/define-controller.js'
import { controllersIn, type Definition } from '../define/definitions.js'
import type { Election, ElectionDeps, ShardWorker } from '../leader/election.js'
import type { ElectionSettings } from '../leader/options.js'
import { PlainElection } from '../leader/plain-election.js'
import { ShardedElection } from '../leader/sharded-election.js'
import type { Observer } from '../telemetry/observer.js'
import type { Lifecycle } from './lifecycle.js'
import type { Runnable } from './runnables.js'

export interface LeadershipOptions {
  settings: ElectionSettings
  definitions: readonly Definition[]
  namespaces: readonly string[]
  worker: ShardWorker
  client: Client
  world: World
  lifecycle: Pick<Lifecycle, 'draining' | 'halted' | 'fail'>
  observer: Observer
  log: Logger
}

/** The election as a runnable. It is ready at once, since a standby is ready too. */
export class Leadership implements Runnable {
  readonly #election: Election
  readonly #onFailure: (error: Error) => void

  constructor(options: LeadershipOptions) {
    const { settings, definitions, namespaces, worker, client, world, lifecycle, observer, log } = options
    this.#onFailure = (error) => {
      // Shutdown ends each wait with an error of its own.
      if (!lifecycle.draining.aborted) lifecycle.fail(error)
    }
    const deps: ElectionDeps = {
      client,
      clock: world.connectionClock,
      random: world.random,
      log,
      controllers: controllersIn(definitions)
        .map(configOf)
        .map(({ name, kind, sharded }) => ({ name, resource: resourceName(kind), sharded })),
      namespaces,
      worker,
      onLeading: (lease, leading) => observer.leading(lease, leading),
      onLost: (lease) => {
        const message = `Lost the lease ${lease}, so this replica has stopped. Restart it, and it will stand by.`
        lifecycle.fail(new UsageError(message))
      },
      onFailure: this.#onFailure,
      draining: lifecycle.draining,
      halted: lifecycle.halted,
    }
    this.#election = new (settings.shards > 1 ? ShardedElection : PlainElection)(settings, deps)
  }

  get leading(): boolean {
    return this.#election.leading
  }

  start(): void {
    this.#election.run().catch(this.#onFailure)
  }

  standBy(isUnable: boolean): void {
    this.#election.standBy?.(isUnable)
  }

  async drain(): Promise<void> {
    await this.#election.drain?.()
  }

  /** A reconcile that is still running could overlap the next leader's, so then the Lease is left to expire. */
  async stop({ isClean }: { isClean: boolean }): Promise<void> {
    if (isClean) await this.#election.release()
  }
}
