import { hasReason } from '../../../failure/api-error.js'
import type { Client } from '../../../kube/client-types.js'
import { Pod, Service } from '../../../kube/kinds.js'
import type { Clock } from '../../../observe/clock.js'
import type { Logger } from '../../../observe/logger.js'
import type { WebhookSite } from '../../define/webhook-site.js'

// A Service follows its pods a moment later.
const endpointsLagMs = 5000
// A rollout may be stuck, or be a canary that stays. By default, a Deployment calls it failed after this long too.
const longestWaitMs = 600_000

/** Tells whether the Service may lead to no pod, or to one of another release, which may serve no webhooks. */
export class Rollout {
  #calmSince: number | undefined
  #waitingSince: number | undefined

  constructor(
    private readonly site: WebhookSite,
    private readonly client: Client,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  async isUnderWay(): Promise<boolean> {
    if (!(await this.#isUnsettled())) {
      this.#waitingSince = undefined
      return false
    }
    const now = this.clock.monotonic()
    if (now - (this.#waitingSince ??= now) < longestWaitMs) return true
    this.log.warn(
      this.site.service,
      'The rollout is not over after 10 minutes, so new admissions no longer fail open',
    )
    return false
  }

  async #isUnsettled(): Promise<boolean> {
    const pods = await this.#pods()
    if (pods.length === 0) return false
    const revisions = new Set(
      pods.map(
        ({ metadata: { labels } }) => labels?.['pod-template-hash'] ?? labels?.['controller-revision-hash'],
      ),
    )
    const now = this.clock.monotonic()
    this.#calmSince = revisions.size === 1 && pods.some(isReady) ? (this.#calmSince ?? now) : undefined
    return now - (this.#calmSince ?? now) < endpointsLagMs
  }

  /** None, if there is no way to know them. */
  async #pods(): Promise<Pod[]> {
    const { url, service } = this.site
    try {
      const selector = url ? undefined : (await this.client.get(Service, service))?.spec?.selector
      const pods = selector ? await this.client.list(Pod, { namespace: service.namespace, selector }) : []
      return pods.filter(
        ({ metadata, status }) =>
          !metadata.deletionTimestamp && status?.phase !== 'Failed' && status?.phase !== 'Succeeded',
      )
    } catch (error) {
      if (hasReason(error, 'Forbidden')) return []
      throw error
    }
  }
}

const isReady = ({ status }: Pod): boolean =>
  status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false
