import { messageOf } from '../../base/usage-error.js'
import { sleep } from '../../observe/clock.js'
import { hasWebhooks, resourcesOf } from '../define/definitions.js'
import type { Webhooks, WebhooksOptions } from '../webhooks/webhooks.js'
import type { Runnable } from './runnables.js'

// A pod is sent SIGTERM before it has left its Service's endpoints.
const drainMs = 5000

interface Options extends WebhooksOptions {
  /** An election says when this replica leads. Without one, it leads from the start. */
  isElected: boolean
  /** From here on it stores nothing, and answers only for a while. */
  draining: AbortSignal
  /** Ends every wait of `stop`. */
  cutOff: AbortSignal
}

/** A manager's webhooks, from start to shutdown. It loads their code only if there are any. */
export class ManagedWebhooks implements Runnable {
  readonly #options: Options
  #webhooks: Webhooks | undefined
  #serving = false
  #lingered: Promise<void> | undefined

  constructor(options: Options) {
    this.#options = options
    options.draining.addEventListener('abort', () => this.#linger())
  }

  /** Whether it serves webhooks of its own. */
  get serving(): boolean {
    return this.#serving && hasWebhooks(this.#options.definitions)
  }

  async start(): Promise<void> {
    const { definitions, isElected, draining, log } = this.#options
    if (hasWebhooks(definitions)) await this.#serve()
    else {
      await this.#serveEarlierRelease().catch(async (error: unknown) => {
        if (draining.aborted) return
        log.warn({ error: messageOf(error) }, 'Cannot answer for the webhooks of an earlier release')
        await this.#webhooks?.close(this.#options.cutOff)
        this.#webhooks = undefined
      })
    }
    if (!isElected && !draining.aborted) await this.lead()
  }

  async #serve(): Promise<void> {
    const { Webhooks } = await import('../webhooks/webhooks.js')
    if (this.#options.draining.aborted) return
    this.#webhooks = new Webhooks(this.#options)
    if (!this.#options.isElected) this.#webhooks.lead()
    await this.#webhooks.start()
    this.#serving = true
  }

  /** Until a leader of this release has removed them, the Service sends their calls here too. */
  async #serveEarlierRelease(): Promise<void> {
    const { client, site } = this.#options
    const { hasConfigurations } = await import('../webhooks/registration/unregister.js')
    if (await hasConfigurations(client, site.configuration)) await this.#serve()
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
      if (this.#options.draining.aborted) return
      log.warn({ error: messageOf(error) }, 'Cannot remove earlier webhooks. The next leader will try again')
    }
  }

  follow(): void {
    this.#webhooks?.follow()
  }

  /** Waits for the reviews under way. */
  async stop(): Promise<void> {
    await this.#lingered
    await this.#webhooks?.close(this.#options.cutOff)
  }

  /** Goes on answering for a while, so that the API server can move to another replica. */
  #linger(): void {
    const { world, cutOff: signal } = this.#options
    this.#webhooks?.drain()
    if (this.#serving) this.#lingered = sleep(world.processClock, drainMs, { signal }).catch(() => {})
  }
}
