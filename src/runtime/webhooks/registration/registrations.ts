import { UsageError } from '../../../base/usage-error.js'
import { hasReason } from '../../../failure/api-error.js'
import type { Client } from '../../../kube/client-types.js'
import { equal } from '../../../kube/json.js'
import {
  resourceName,
  type Kind,
  type KubeObject,
  type Manifest,
  type OwnerReference,
} from '../../../kube/kind.js'
import { ClusterRole, CustomResourceDefinition } from '../../../kube/kinds.js'
import type { Logger } from '../../../observe/logger.js'
import { conversionCalling, type ClientConfig } from '../../../resource/crd.js'
import type { Resource } from '../../../resource/resource-types.js'
import { versionsOf } from '../../../resource/versions.js'
import type { WebhookSite } from '../../define/webhook-site.js'
import type { Certificates } from '../certificates/source.js'
import {
  convertedByAnnotation,
  explainOther,
  installationAt,
  otherInstallation,
  refuseSecondInstallation,
} from './installation.js'
import { clientConfigOf, conversionPath, type Configuration } from './manifests.js'

/** An object through which the API server calls us, as it was when it was read. */
export interface Registration {
  /** Makes it right, unless it has changed since it was read. It may resolve to how soon it needs another look. */
  repair(certificates: Certificates): Promise<number | void>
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

const rolloutCheckMs = 2000

export interface ConfigurationDeps {
  client: Client
  /** Stands for the present spell as the leader. Another replica may have led between two. */
  term: () => symbol | undefined
  isRollingOut: () => Promise<boolean>
}

/**
 * Every replica keeps the CA right. Replicas of two releases may differ in the rest, so only the leader writes that:
 * once in a term, and again if webhooks go missing, lead elsewhere or have another failure policy. Some clusters edit
 * selectors, and would fight over those. A replica that starts and finds no webhooks does not wait for a leader.
 *
 * Until every replica is known to serve it, a new webhook has the failure policy `Ignore`.
 */
export function configurationRegistration(
  name: string,
  { kind, webhooks }: Configuration,
  { client, term, isRollingOut }: ConfigurationDeps,
): RegistrationReader {
  type Entries = Configuration['webhooks']
  const targets = (entries: Entries): unknown =>
    entries.map((entry) => [entry.name, entry.failurePolicy, { ...entry.clientConfig, caBundle: undefined }])
  let declaredIn: symbol | undefined
  let isStarting = true

  /** The configuration goes with the role that lets us write it, so an uninstall leaves none behind. */
  async function owners(): Promise<OwnerReference[] | undefined> {
    const role = await client.get(ClusterRole, name).catch((error: unknown) => {
      if (!hasReason(error, 'Forbidden')) throw error
    })
    return role ? [{ apiVersion: role.apiVersion, kind: role.kind, name, uid: role.metadata.uid }] : undefined
  }

  async function read(): Promise<Registration> {
    const stored = await client.get(kind, name)
    const found = stored?.webhooks ?? []
    const earlier = (entry: Entries[number]) => found.find((each) => each.name === entry.name)
    const withCa = (entries: Entries, certificates: Certificates): Entries =>
      entries.map((entry) => ({
        ...entry,
        clientConfig: trusting(entry.clientConfig, (earlier(entry) ?? found[0])?.clientConfig, certificates),
      }))
    const lenient = webhooks.map((entry) =>
      earlier(entry)?.failurePolicy === 'Fail' ? entry : { ...entry, failurePolicy: 'Ignore' },
    )
    return {
      async repair(certificates) {
        const present = term()
        const hasDeclared = declaredIn === present
        const declares = present !== undefined && !(hasDeclared && equal(targets(found), targets(webhooks)))
        const waits = declares && !hasDeclared && !equal(lenient, webhooks) && (await isRollingOut())
        const seeds = isStarting && found.length === 0
        const ours = declares && !waits ? webhooks : lenient
        const wanted = withCa(declares || seeds ? ours : found, certificates)
        if (!stored) {
          if (wanted.length > 0) {
            const metadata = { name, ownerReferences: await owners() }
            await client.apply(kind, { metadata, webhooks: wanted }, { force: true })
          }
        } else if (declares && wanted.length === 0) await client.delete(kind, stored)
        else {
          const { resourceVersion } = stored.metadata
          const ownerReferences = declares && !stored.metadata.ownerReferences ? await owners() : undefined
          // A merge patch replaces the list, so it also removes entries that someone else applied.
          if (ownerReferences || !equal(wanted, found))
            await client.patch(kind, name, {
              metadata: { resourceVersion, ownerReferences },
              webhooks: wanted,
            })
        }
        if (declares && !waits) declaredIn = present
        isStarting = false
        return waits ? rolloutCheckMs : undefined
      },
    }
  }
  return { kind, name, read }
}

const asItIs: Registration = { repair: () => Promise.resolve() }

/** A manager that starts refuses a CRD which another installation holds. One that runs leaves it to that one. */
export function conversionRegistration(
  client: Client,
  resource: Resource,
  site: WebhookSite,
  log: Logger,
): RegistrationReader {
  const kind = CustomResourceDefinition
  const name = resourceName(resource)
  const annotations = { [convertedByAnnotation]: installationAt(site) }
  const converted = versionsOf(resource.definition).flatMap((each) => (each.up ? [each.name] : []))
  let isStarting = true
  let lostTo: string | undefined

  async function read(): Promise<Registration> {
    const stored = await client.get(kind, name)
    if (!stored) {
      throw new UsageError(
        `The cluster does not serve ${name}. Install its CRD: evenkeel crds MODULE | kubectl apply -f -`,
      )
    }
    if (isStarting) await refuseSecondInstallation(client, stored, site)
    else {
      const other = otherInstallation(stored, site)
      if (other && other !== lostTo) log.error(explainOther(name, other, site))
      lostTo = other
      if (other) return asItIs
    }
    // The next release's CRD has lost those versions, and its leader turns conversion off.
    if (!stored.spec.versions.some(({ name }) => converted.includes(name))) return asItIs
    const isNamed = stored.metadata.annotations?.[convertedByAnnotation] === installationAt(site)
    const found = stored.spec.conversion?.webhook?.clientConfig
    return {
      async repair(certificates) {
        const wanted = trusting(clientConfigOf(site, conversionPath), found, certificates)
        if (!isNamed || !equal(wanted, found)) await register(stored, wanted)
        isStarting = false
      },
    }
  }

  async function register(stored: CustomResourceDefinition, wanted: ClientConfig): Promise<void> {
    const found = stored.spec.conversion?.webhook?.clientConfig
    let { resourceVersion } = stored.metadata
    if (wanted.url ? found?.service : found?.url) {
      // Only a merge patch can remove the other way of calling, which someone else may own.
      const clientConfig = { url: wanted.url ?? null, service: wanted.service ?? null }
      const spec = { conversion: { webhook: { clientConfig } } }
      const patched = await client.patch(kind, name, { metadata: { resourceVersion, annotations }, spec })
      resourceVersion = patched.metadata.resourceVersion
    }
    // If we owned only the CA, it would make the CRD invalid when its owner stops applying the rest.
    const owned = {
      metadata: { name, resourceVersion, annotations },
      spec: { conversion: conversionCalling(wanted) },
    }
    await client.apply<KubeObject, Manifest>(kind, owned, { force: true })
  }
  return { kind, name, read }
}
