import { UsageError } from '../../../base/usage-error.js'
import type { Client } from '../../../kube/client-types.js'
import { equal } from '../../../kube/json.js'
import { resourceName, type Kind, type KubeObject, type Manifest } from '../../../kube/kind.js'
import { CustomResourceDefinition } from '../../../kube/kinds.js'
import { conversionCalling, type ClientConfig } from '../../../resource/crd.js'
import type { Resource } from '../../../resource/resource-types.js'
import type { WebhookSite } from '../../define/webhook-site.js'
import type { Certificates } from '../certificates/source.js'
import { clientConfigOf, conversionPath, type Configuration } from './manifests.js'

/** An object through which the API server calls us, as it was when it was read. */
export interface Registration {
  /** Makes it right, unless it has changed since it was read. */
  repair(certificates: Certificates): Promise<void>
}

/** Reads one registration. */
export interface RegistrationReader {
  kind: Kind
  name: string
  read(): Promise<Registration>
}

function trusting(
  wanted: ClientConfig,
  found: ClientConfig | undefined,
  certificates: Certificates,
): ClientConfig {
  const bundle = certificates.bundle(Buffer.from(found?.caBundle ?? '', 'base64').toString())
  return { ...wanted, caBundle: bundle ? Buffer.from(bundle).toString('base64') : undefined }
}

/**
 * Every replica keeps the CA right. Replicas of two releases may differ in the rest, so only the leader writes that:
 * once, and again if webhooks go missing or lead elsewhere. Some clusters edit selectors, and would fight over those.
 */
export function configurationRegistration(
  client: Client,
  name: string,
  { kind, webhooks }: Configuration,
  leads: () => boolean,
): RegistrationReader {
  const targets = (entries: Configuration['webhooks']): unknown =>
    entries.map(({ name, clientConfig }) => [name, { ...clientConfig, caBundle: undefined }])
  let hasDeclared = false

  async function read(): Promise<Registration> {
    const stored = await client.get(kind, name)
    const found = stored?.webhooks ?? []
    const withCa = (
      entries: Configuration['webhooks'],
      certificates: Certificates,
    ): Configuration['webhooks'] =>
      entries.map((entry) => {
        const earlier = found.find((each) => each.name === entry.name) ?? found[0]
        return { ...entry, clientConfig: trusting(entry.clientConfig, earlier?.clientConfig, certificates) }
      })
    return {
      async repair(certificates) {
        const declares = leads() && !(hasDeclared && equal(targets(found), targets(webhooks)))
        const wanted = withCa(declares || !stored ? webhooks : found, certificates)
        if (!stored) {
          if (wanted.length > 0)
            await client.apply(kind, { metadata: { name }, webhooks: wanted }, { force: true })
        } else if (declares && wanted.length === 0) await client.delete(kind, stored)
        else if (!equal(wanted, found)) {
          // A merge patch replaces the list, so it also removes entries that someone else applied.
          const { resourceVersion } = stored.metadata
          await client.patch(kind, name, { metadata: { resourceVersion }, webhooks: wanted })
        }
        hasDeclared ||= declares
      },
    }
  }
  return { kind, name, read }
}

export function conversionRegistration(
  client: Client,
  resource: Resource,
  site: WebhookSite,
): RegistrationReader {
  const kind = CustomResourceDefinition
  const name = resourceName(resource)

  async function read(): Promise<Registration> {
    const stored = await client.get(kind, name)
    if (!stored) {
      throw new UsageError(
        `The cluster does not serve ${name}. Install its CRD: evenkeel crds MODULE | kubectl apply -f -`,
      )
    }
    const found = stored.spec.conversion?.webhook?.clientConfig
    return {
      async repair(certificates) {
        const wanted = trusting(clientConfigOf(site, conversionPath), found, certificates)
        if (equal(wanted, found)) return
        let { resourceVersion } = stored.metadata
        if (wanted.url ? found?.service : found?.url) {
          // Only a merge patch can remove the other way of calling, which someone else may own.
          const clientConfig = { url: wanted.url ?? null, service: wanted.service ?? null }
          const patch = { metadata: { resourceVersion }, spec: { conversion: { webhook: { clientConfig } } } }
          resourceVersion = (await client.patch(kind, name, patch)).metadata.resourceVersion
        }
        // If we owned only the CA, it would make the CRD invalid when its owner stops applying the rest.
        const owned = { metadata: { name, resourceVersion }, spec: { conversion: conversionCalling(wanted) } }
        await client.apply<KubeObject, Manifest>(kind, owned, { force: true })
      },
    }
  }
  return { kind, name, read }
}
