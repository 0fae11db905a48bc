// Webhooks for a cluster on this machine, whose API server can call loopback.
import { randomBytes } from 'node:crypto'
import { Registry } from 'prom-client'
import { messageOf, UsageError } from '../base/usage-error.js'
import type { Client } from '../kube/client-types.js'
import { createClient } from '../kube/client.js'
import { resourceName, type Kind, type KubeObject, type Manifest } from '../kube/kind.js'
import {
  CustomResourceDefinition,
  LimitRange,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from '../kube/kinds.js'
import { realSources } from '../kube/real-world.js'
import { sleep, systemClock } from '../observe/clock.js'
import { createLogger, type Logger } from '../observe/logger.js'
import { hasConverters, versionsOf } from '../resource/versions.js'
import { resourcesOf, type Definition } from '../runtime/define/definitions.js'
import { webhookSite, type WebhookOptions } from '../runtime/define/webhook-site.js'
import { ManagedWebhooks } from '../runtime/manager/webhooks.js'
import { freePort } from './ports.js'

/** `service` only names the registrations and the Secret. */
export async function loopbackWebhooks(service: string): Promise<WebhookOptions> {
  const address = `127.0.0.1:${await freePort()}`
  return { address, url: `https://${address}`, service }
}

const siteOf = (options: WebhookOptions) => webhookSite([], options, { namespace: '', name: '' })

/** Leaves nothing in the cluster that calls these webhooks. */
export async function unregisterWebhooks(client: Client, options: WebhookOptions): Promise<void> {
  const { releaseConversions, removeConfigurations } =
    await import('../runtime/webhooks/registration/unregister.js')
  const site = siteOf(options)
  if (!site) return
  await removeConfigurations(client, site.configuration)
  await releaseConversions(client, site)
}

/** Rejects if another installation converts one of these resources. To install their CRDs would disturb that one. */
export async function refuseHeldCrds(
  client: Client,
  definitions: readonly Definition[],
  options: WebhookOptions,
): Promise<void> {
  const { refuseSecondInstallation } = await import('../runtime/webhooks/registration/installation.js')
  const site = siteOf(options)
  for (const resource of resourcesOf(definitions).filter(({ definition }) => hasConverters(definition))) {
    const crd = await client.get(CustomResourceDefinition, resourceName(resource))
    if (crd && site) await refuseSecondInstallation(client, crd, site)
  }
}

export interface LocalWebhooksOptions {
  /** An administrator's. */
  kubeconfig: string
  definitions: readonly Definition[]
  /** From `loopbackWebhooks`. */
  webhooks: WebhookOptions
  namespaces?: readonly string[] | undefined
  log: Logger
}

/** Serves webhooks with no manager, so that they outlive its restarts. Resolves to a function that stops them. */
export async function serveWebhooks(options: LocalWebhooksOptions): Promise<() => Promise<void>> {
  const { kubeconfig, definitions, webhooks, namespaces, log } = options
  const site = webhookSite(definitions, webhooks, { namespace: '', name: '' })
  if (!site) return () => Promise.resolve()
  const client = createClient({ kubeconfig, log })
  const stopping = new AbortController()
  const served = new ManagedWebhooks({
    ...webhooks,
    definitions,
    site,
    namespaces,
    client,
    log,
    world: realSources(),
    registry: new Registry(),
    isElected: false,
    draining: stopping.signal,
    cutOff: stopping.signal,
  })
  const stop = async (): Promise<void> => {
    stopping.abort()
    await served.stop()
    await client.close()
  }
  try {
    await served.start()
    await untilWebhooksInForce(kubeconfig, definitions)
    return stop
  } catch (error) {
    await stop()
    throw error
  }
}

/**
 * The API server reads registrations from a cache. So this registers a webhook that cannot be called after them, and
 * sends dry runs until it refuses those. Its name sorts first, so that the user's webhooks see none that it refuses.
 */
export async function untilWebhooksInForce(
  kubeconfig: string,
  definitions: readonly Definition[],
): Promise<void> {
  // Warnings about the probes would mean nothing to the user.
  const client = createClient({ kubeconfig, log: createLogger({ level: 'silent' }) })
  await probe(client, definitions).finally(() => client.close())
}

async function probe(client: Client, definitions: readonly Definition[]): Promise<void> {
  const name = `0-evenkeel-probe-${randomBytes(5).toString('hex')}`
  const converted = resourcesOf(definitions).filter(({ definition }) => hasConverters(definition))
  const oldVersions = converted.flatMap((resource) =>
    versionsOf(resource.definition)
      .slice(1, 2)
      .map((version) => ({
        ...resource,
        version: version.name,
        apiVersion: `${resource.group}/${version.name}`,
      })),
  )
  const probes = [
    { configuration: MutatingWebhookConfiguration, kinds: [LimitRange, ...oldVersions] },
    { configuration: ValidatingWebhookConfiguration, kinds: [LimitRange] },
  ]
  for (const { configuration, kinds } of probes) {
    const labels = { [name]: configuration.plural }
    const webhook = {
      name: `${name}.evenkeel.dev`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace: 'kube-system', name } },
      timeoutSeconds: 1,
      objectSelector: { matchLabels: labels },
      rules: [LimitRange, ...converted].map(({ group, version, plural }) => ({
        ...{ apiGroups: [group], apiVersions: [version], resources: [plural] },
        operations: ['CREATE'],
      })),
    }
    await client.create<KubeObject, Manifest & { webhooks?: object[] }>(configuration, {
      metadata: { name },
      webhooks: [webhook],
    })
    try {
      for (const kind of kinds)
        await untilRefused(client, kind, { name: 'probe', namespace: 'kube-system', labels }, name)
    } finally {
      await client.delete(configuration, name)
    }
  }
}

async function untilRefused(
  client: Client,
  kind: Kind,
  metadata: Manifest['metadata'],
  by: string,
): Promise<void> {
  const deadline = systemClock.monotonic() + 30_000
  for (;;) {
    const outcome = await client
      .create(kind, { metadata }, { dryRun: true })
      .then(() => 'it was allowed', messageOf)
    // A converter may throw on so empty an object, which also shows that it was reached.
    if (outcome.includes(by) || outcome.includes('Cannot convert')) return
    if (systemClock.monotonic() > deadline) {
      throw new UsageError(
        `The API server cannot call the webhooks on this machine's loopback (${outcome}). Use a cluster from startCluster or "evenkeel dev".`,
      )
    }
    await sleep(systemClock, 10)
  }
}
