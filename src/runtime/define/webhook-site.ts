import { refuseUnknownOptions } from '../../base/options.js'
import { UsageError } from '../../base/usage-error.js'
import type { Address } from '../../kube/kind.js'
import { checkNamespaces, dnsLabelPattern, fitName } from '../../workloads/names.js'
import { controllersIn, hasWebhooks, type Definition } from './definitions.js'

/** Where a manager serves webhooks, and how the API server reaches them. */
export interface WebhookOptions {
  /** Where to listen. With `'0'`, this manager neither serves nor registers any. Default: `':9443'`. */
  address?: string
  /** `NAMESPACE/NAME` of the Service in front of the replicas. Default: the namespace and name of the Lease. */
  service?: string
  /** In place of a Service, for a manager outside the cluster. Such as `https://10.0.0.5:9443`. */
  url?: string
  /** A folder with `tls.crt`, `tls.key` and perhaps `ca.crt`. Default: the manager makes its own certificates. */
  certDir?: string
}

export const defaultWebhookAddress = ':9443'

/** The objects through which the API server finds and trusts a manager. Their names must not change between releases. */
export interface WebhookSite {
  service: Required<Address>
  /** If set, it is called in place of the Service. */
  url: URL | undefined
  /** The name of both webhook configurations. */
  configuration: string
  /** In the Service's namespace. There is none when the certificates are in files. */
  secret: string | undefined
}

/** The name of the Service's port. */
export const webhookPortName = 'webhooks'

/** Kubernetes tells a pod of the Services in its namespace, so it costs no request to learn of this one. */
const hasService = (name: string, environment: NodeJS.ProcessEnv): boolean =>
  `${name}_SERVICE_PORT_${webhookPortName}`.toUpperCase().replaceAll('-', '_') in environment

/**
 * `undefined` if a manager has nothing to serve, and neither its options nor its environment show that an earlier
 * release did. `home` is its Lease's address.
 */
export function webhookSite(
  definitions: readonly Definition[],
  options: WebhookOptions,
  home: Required<Address>,
  environment: NodeJS.ProcessEnv = {},
): WebhookSite | undefined {
  refuseUnknownOptions('webhooks', options, ['address', 'service', 'url', 'certDir'])
  const url = options.url === undefined ? undefined : parseUrl(options.url)
  const given = options.service === undefined ? undefined : parseService(options.service)
  const isNeeded = hasWebhooks(definitions) || hasService(fitName(home.name), environment)
  if (options.address === '0' || !(url ?? given ?? isNeeded)) return undefined
  // Modules with no controller all have one default name, so only the URL tells them apart.
  const name = url && controllersIn(definitions).length === 0 ? `${home.name}-${url.host}` : home.name
  const service = given ?? { namespace: home.namespace, name: fitName(name) }
  return {
    service,
    url,
    configuration: `${service.name}.${service.namespace}`,
    secret: options.certDir === undefined ? `${service.name}-webhook-tls` : undefined,
  }
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url?.protocol === 'https:' && url.href === `${url.origin}/`) return url
  throw new UsageError('The webhook URL is not valid. Write https://HOST:PORT, with no user, path or query.')
}

function parseService(text: string): Required<Address> {
  const [namespace = '', name = '', ...rest] = text.split('/')
  if (rest.length > 0 || name.length > 63 || !dnsLabelPattern.test(name))
    throw new UsageError(`The webhook Service "${text}" is not valid. Write NAMESPACE/NAME.`)
  checkNamespaces([namespace])
  return { namespace, name }
}
