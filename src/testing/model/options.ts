import type { Clock, Random } from '../../observe/clock.js'
import type { Stored } from './objects/types.js'

/** Where a webhook is served. */
export interface WebhookClientConfig {
  url?: string
  service?: { namespace: string; name: string; path?: string; port?: number }
  caBundle?: string
}

/** All that the model takes from outside. Given the same, it does the same. */
export interface ModelOptions {
  clock: Clock
  random: Random
  /** A new UUID. */
  id(this: void): string
  /** Sends an AdmissionReview or a ConversionReview, and resolves to the one that comes back. Default: it fails. */
  callWebhook?(
    this: void,
    clientConfig: WebhookClientConfig,
    review: object,
    timeoutSeconds: number,
  ): Promise<object>
  /** Asks a pod's kubelet for a container's log, with the options of `pods/log`. Default: each log is empty. */
  readLog?(
    this: void,
    pod: Stored,
    container: string,
    query: Readonly<Record<string, string>>,
  ): Promise<string>
  /** Makes a token that signs in as this ServiceAccount. Default: tokens are not modelled. */
  issueToken?(this: void, serviceAccount: Stored, expiresAt: number): string
  /**
   * The store holds only a few objects of a cluster, and they may not be valid. So there is no admission, which would
   * miss the others, and no validation of a write to an object that is invalid already. Default: false.
   */
  isPartial?: boolean
  /** Is told of each thing that the model does not know. The request gets a 501. */
  onUnknown?(this: void, what: string): void
}
