import type { Logger } from '../../observe/logger.js'
import { hasWebhooks, resourcesOf, type Definition } from '../../runtime/define/definitions.js'
import type { WebhookOptions } from '../../runtime/define/webhook-site.js'
import type { Manager, ObjectState } from '../../runtime/manager/types.js'
import { createManager } from '../../runtime/manager/manager.js'
import type { Client } from '../../kube/client-types.js'
import { createClient } from '../../kube/client.js'
import { resourceName } from '../../kube/kind.js'
import { applyManifests, installCrds } from '../../testing/install.js'
import type { AnyManifest } from '../../testing/manifests.js'
import {
  loopbackWebhooks,
  refuseHeldCrds,
  serveWebhooks,
  unregisterWebhooks,
} from '../../testing/webhooks.js'
import type { DevCluster } from './cluster.js'

/** Runs the latest version of the user's controllers. */
export class ControllerRunner {
  readonly #cluster: DevCluster
  readonly #log: Logger
  readonly #namespaces: readonly string[] | undefined
  readonly #knownResources = new Set<string>()
  #manager: Manager | undefined
  #webhooks: WebhookOptions | undefined
  #stopWebhooks: (() => Promise<void>) | undefined

  constructor(cluster: DevCluster, log: Logger, namespaces?: readonly string[]) {
    this.#namespaces = namespaces
    this.#cluster = cluster
    this.#log = log
  }

  /** Replaces the running controllers. If a CRD or a manifest cannot be applied, the old ones keep running. */
  async start(controllers: Definition[], manifests: readonly (string | AnyManifest)[]): Promise<void> {
    const { kubeconfig } = this.#cluster
    if (hasWebhooks(controllers)) await this.#placeWebhooks(controllers)
    await this.#installCrds(controllers)
    await this.#serveWebhooks(controllers)
    // The objects come first, so that the new manager knows them all from its start.
    await applyManifests({ kubeconfig }, manifests)

    await this.#manager?.stop()
    if (controllers.length === 0) return
    this.#manager = createManager({
      controllers,
      kubeconfig,
      namespaces: this.#namespaces,
      log: this.#log,
      shutdownTimeout: '3s',
      webhooks: { address: '0' },
    })
    await this.#manager.start()
  }

  objects(): ObjectState[] {
    return this.#manager?.inspect() ?? []
  }

  async conflicts(): Promise<number> {
    const metric = await this.#manager?.registry.getSingleMetric('evenkeel_conflicts_total')?.get()
    return metric?.values.reduce((sum, { value }) => sum + value, 0) ?? 0
  }

  async stop(): Promise<void> {
    await this.#manager?.stop()
    await this.#stopWebhooks?.()
    await this.#unregisterWebhooks()
  }

  async #placeWebhooks(definitions: Definition[]): Promise<void> {
    const webhooks = this.#webhooks ?? (await loopbackWebhooks('default/evenkeel-dev'))
    await this.#withClient((client) => refuseHeldCrds(client, definitions, webhooks))
    this.#webhooks = webhooks
  }

  /** They serve apart from the manager, since the objects that are applied before it starts must pass them. */
  async #serveWebhooks(definitions: Definition[]): Promise<void> {
    if (!this.#webhooks) return
    await this.#stopWebhooks?.()
    try {
      this.#stopWebhooks = await serveWebhooks({
        definitions,
        kubeconfig: this.#cluster.kubeconfig,
        webhooks: this.#webhooks,
        namespaces: this.#namespaces,
        log: this.#log,
      })
    } catch (error) {
      await this.#unregisterWebhooks()
      throw error
    }
  }

  /** A cluster that outlives us must not go on calling webhooks that are gone. */
  async #unregisterWebhooks(): Promise<void> {
    const webhooks = this.#webhooks
    if (webhooks) await this.#withClient((client) => unregisterWebhooks(client, webhooks))
  }

  async #withClient(work: (client: Client) => Promise<void>): Promise<void> {
    const client = createClient({ kubeconfig: this.#cluster.kubeconfig })
    await work(client).finally(() => client.close())
  }

  async #installCrds(controllers: Definition[]): Promise<void> {
    await installCrds({ kubeconfig: this.#cluster.kubeconfig }, controllers)
    const known = this.#knownResources.size
    for (const resource of resourcesOf(controllers)) this.#knownResources.add(resourceName(resource))
    // Otherwise garbage collection and quotas can take 30 s to discover a new kind.
    if (this.#knownResources.size > known) await this.#cluster.discoverKinds()
  }
}
