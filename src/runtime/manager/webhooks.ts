import { messageOf } from '../../base/usage-error.js'
import { sleep, systemClock } from '../../observe/clock.js'
import { hasWebhooks, resourcesOf } from '../define/definitions.js'
import { webhookPermissions, type Permission } from '../rbac/permissions.js'
import type { Webhooks, WebhooksOptions } from '../webhooks/webhooks.js'

// A pod is sent SIGTERM before it has left its Service's endpoints.
const drainMs = 5000

type Options = WebhooksOptions & { client: { close(): Promise<void> } }

/** A manager's webhooks, from start to shutdown. It loads their code only if there are any. */
export class ManagedWebhooks {
  readonly #options: Options
  readonly #stopping = new AbortController()
  #webhooks: Webhooks | undefined
  #serving = false
  #drained: Promise<void> | undefined

  constructor(options: Options) {
    this.#options = options
  }

  get serving(): boolean {
    return this.#serving
  }

  permissions(): Permission[] {
    return webhookPermissions(this.#options.definitions, this.#options.site)
  }

  /** `leads` says that there is no election to wait for. */
  async start(leads: boolean): Promise<void> {
    if (hasWebhooks(this.#options.definitions)) {
      const { Webhooks } = await import('../webhooks/webhooks.js')
      if (this.#drained) return
      this.#webhooks = new Webhooks(this.#options)
    }
    if (leads) await this.lead()
    await this.#webhooks?.start()
    this.#serving = this.#webhooks !== undefined
  }

  /** Registers what the module declares, and removes what it no longer does. */
  async lead(): Promise<void> {
    const { definitions, site, client, log } = this.#options
    const { removeConfigurations, removeConversions } = await import('../webhooks/registration/unregister.js')
    this.#webhooks?.lead()
    try {
      if (!this.#webhooks) await removeConfigurations(client, site.configuration)
      await removeConversions(client, resourcesOf(definitions))
    } catch (error) {
      if (this.#drained) return
      log.warn({ error: messageOf(error) }, 'Cannot remove earlier webhooks. The next leader will try again')
    }
  }

  /** Goes on answering for a while, so that the API server can move to another replica. */
  drain(): Promise<void> {
    this.#webhooks?.drain()
    const { signal } = this.#stopping
    return (this.#drained ??= sleep(systemClock, this.#serving ? drainMs : 0, { signal }).catch(() => {}))
  }

  /** Drains, and waits for the reviews under way. */
  async stop(): Promise<void> {
    await this.drain()
    await this.#webhooks?.close(this.#stopping.signal)
    await this.#options.client.close()
  }

  /** Ends every wait of `stop`. */
  abort(): void {
    this.#stopping.abort()
  }
}
