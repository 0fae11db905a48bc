import type { Registry } from 'prom-client'
import { UsageError } from '../../base/usage-error.js'
import type { Client } from '../../kube/client-types.js'
import { keyOf } from '../../kube/kind.js'
import { Secret, Service } from '../../kube/kinds.js'
import type { World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { hasConverters } from '../../resource/versions.js'
import { resourcesOf, type Definition } from '../define/definitions.js'
import { defaultWebhookAddress, type WebhookOptions, type WebhookSite } from '../define/webhook-site.js'
import { admissionRoutes } from './admission/review.js'
import { namespaceRequirements } from './admission/scope.js'
import { admissionWebhooks } from './admission/webhooks.js'
import { certificateFiles } from './certificates/files.js'
import { CertificateSecret } from './certificates/secret.js'
import { conversionRoute } from './conversion/review.js'
import { configurationsOf, conversionPath, hostOf } from './registration/manifests.js'
import { Registrar } from './registration/registrar.js'
import { configurationRegistration, conversionRegistration } from './registration/registrations.js'
import { Rollout } from './registration/rollout.js'
import { WebhookServer } from './server.js'

export interface WebhooksOptions extends Pick<WebhookOptions, 'address' | 'certDir'> {
  definitions: readonly Definition[]
  site: WebhookSite
  /** Admission is limited to these. Default: all. */
  namespaces: readonly string[] | undefined
  client: Client
  /** Its `clock` times rotations, and its `connectionClock` deadlines and the waits between requests. */
  world: Omit<World, 'send'>
  log: Logger
  registry: Registry
}

/** One replica's webhooks: their server, their certificates and their registrations. */
export class Webhooks {
  readonly #options: WebhooksOptions
  readonly #server: WebhookServer
  readonly #registrar: Registrar
  readonly #draining = new AbortController()
  #term: symbol | undefined

  constructor(options: WebhooksOptions) {
    const { definitions, site, namespaces, certDir = '', client, world, log, registry } = options
    const { clock, connectionClock, random } = world
    const resources = resourcesOf(definitions)
    const admissions = admissionWebhooks(definitions)
    const routes = admissionRoutes(admissions, {
      ...{ client, clock: connectionClock, log },
      namespacesOf: (webhook) => namespaceRequirements(webhook, site, namespaces ?? []),
    })
    const rollout = new Rollout(site, client, clock, log)
    const deps = { client, term: () => this.#term, isRollingOut: () => rollout.isUnderWay() }
    const secret =
      site.secret === undefined ? undefined : { namespace: site.service.namespace, name: site.secret }
    this.#options = options
    this.#server = new WebhookServer(
      routes.set(conversionPath, conversionRoute(resources, connectionClock, log)),
      registry,
      connectionClock,
    )
    this.#registrar = new Registrar({
      client,
      clock,
      connectionClock,
      random,
      log,
      signal: this.#draining.signal,
      certificates: secret
        ? new CertificateSecret(secret, hostOf(site), { client, clock, log })
        : certificateFiles(certDir, clock),
      registrations: [
        // First, so that a manager which loses a CRD to another installation has registered nothing.
        ...resources
          .filter(({ definition }) => hasConverters(definition))
          .map((resource) => conversionRegistration(client, resource, site, log)),
        ...configurationsOf(admissions, site, namespaces).map((each) =>
          configurationRegistration(site.configuration, each, deps),
        ),
      ],
      alsoWatch: secret ? [{ ...secret, kind: Secret }] : [],
      useCertificate: (pair) => this.#server.useCertificate(pair),
    })
  }

  /** Resolves once this replica serves, and the API server has been told to trust it. */
  async start(): Promise<void> {
    const { address = defaultWebhookAddress, site, client, log } = this.#options
    // Registrations that lead nowhere would stop every write that they match.
    if (!site.url && (await client.get(Service, site.service).catch(() => 'unknown')) === undefined) {
      throw new UsageError(
        `The Service ${keyOf(site.service)} for the webhooks does not exist. Apply the output of "evenkeel manifests", or give --webhook-service NAMESPACE/NAME. Outside a cluster, give --webhook-url.`,
      )
    }
    this.#draining.signal.throwIfAborted()
    await this.#server.listen(address)
    await this.#registrar.start()
    log.info({ address, host: hostOf(site) }, 'Serving webhooks')
  }

  /** From now on, this replica says which webhooks there are. */
  lead(): void {
    this.#term ??= Symbol()
    this.#registrar.syncSoon()
  }

  /** Until the next `lead`, another replica may say so. */
  follow(): void {
    this.#term = undefined
  }

  /** Stops writing to the cluster, and goes on answering. */
  drain(): void {
    this.#draining.abort()
    this.#server.drain()
  }

  /** Waits for the requests under way, until the signal aborts. */
  async close(signal: AbortSignal): Promise<void> {
    this.drain()
    await this.#server.close(signal)
  }
}
