// A CRD names one conversion webhook, so only one installation of a program can convert its objects.
import { once } from 'node:events'
import { connect } from 'node:net'
import { UsageError } from '../../../base/usage-error.js'
import type { Client } from '../../../kube/client-types.js'
import { keyOf, parseKey } from '../../../kube/kind.js'
import { Service, type CustomResourceDefinition } from '../../../kube/kinds.js'
import { unregistered } from '../../../resource/crd.js'
import type { WebhookSite } from '../../define/webhook-site.js'

/** On a CRD, it names that installation. The address in the spec cannot, since any manifest may overwrite it. */
export const convertedByAnnotation = 'evenkeel.dev/converted-by'

/** Such as `shop-system/shop`, or `default/shop at https://10.0.0.5:9443`. */
export const installationAt = ({ service, url }: WebhookSite): string =>
  url ? `${keyOf(service)} at ${url.origin}` : keyOf(service)

const addressOf = (installation: string): string => installation.split(' at ').at(-1) ?? installation

/** The installation that converts this CRD's objects, unless that is ours or there is none. */
export function otherInstallation(
  { metadata, spec }: CustomResourceDefinition,
  site: WebhookSite,
): string | undefined {
  const { url, service, caBundle } = spec.conversion?.webhook?.clientConfig ?? {}
  // A manager of release 0.2.0 shows only by the CA that it registered.
  const isRegistered = caBundle && service?.name !== unregistered.service?.name
  const registered = isRegistered
    ? (url?.replace(/\/convert$/, '') ?? (service && keyOf(service)))
    : undefined
  const found = metadata.annotations?.[convertedByAnnotation] ?? registered
  return found && addressOf(found) !== addressOf(installationAt(site)) ? found : undefined
}

export const explainOther = (crd: string, other: string, site: WebhookSite): string =>
  `Another installation, ${other}, converts the objects of ${crd}, and a CRD can name only one. Let that one serve every namespace, or use another cluster. ` +
  `If it is gone, or this one replaces it, run: kubectl annotate crd ${crd} --overwrite '${convertedByAnnotation}=${installationAt(site)}'`

/** Rejects unless the CRD is ours, is nobody's, or is held by an installation that is known to be gone. */
export async function refuseSecondInstallation(
  client: Client,
  crd: CustomResourceDefinition,
  site: WebhookSite,
): Promise<void> {
  const other = otherInstallation(crd, site)
  if (other && !(await isGone(client, addressOf(other))))
    throw new UsageError(explainOther(crd.metadata.name, other, site))
}

async function isGone(client: Client, address: string): Promise<boolean> {
  if (!URL.canParse(address))
    return client.get(Service, parseKey(address)).then(
      (found) => !found,
      () => false,
    )
  const { hostname, port } = new URL(address)
  // That we cannot reach another machine does not show that the API server cannot.
  if (!['127.0.0.1', 'localhost', '[::1]'].includes(hostname)) return false
  const socket = connect({ host: hostname.replace(/[[\]]/g, ''), port: Number(port || 443) })
  return once(socket, 'connect')
    .then(
      () => false,
      () => true,
    )
    .finally(() => socket.destroy())
}
