import { Service } from '../../kube/kinds.js'
import { parseAddress } from '../../observe/serve.js'
import { crdCalling, crdOf } from '../../resource/crd.js'
import { hasWebhooks, resourcesOf, type Definition } from '../../runtime/define/definitions.js'
import {
  defaultWebhookAddress,
  webhookPortName,
  webhookSite,
  type WebhookSite,
} from '../../runtime/define/webhook-site.js'
import { defaultProgramName } from '../../runtime/leader/lease-name.js'
import { rolesFor, type RoleOptions } from '../../runtime/rbac/roles.js'
import { admissionWebhooks } from '../../runtime/webhooks/admission/webhooks.js'
import {
  clientConfigOf,
  configurationsOf,
  conversionPath,
  servicePort,
} from '../../runtime/webhooks/registration/manifests.js'
import { fitName } from '../../workloads/names.js'

/**
 * The CRDs have no CA, so that to apply them again takes nothing from a running manager. The configurations have no
 * webhooks either, since those would be called before any replica has them.
 */
export function manifestsFor(definitions: readonly Definition[], options: RoleOptions): object[] {
  const { name = defaultProgramName(definitions), namespace, namespaces, webhooks = {} } = options
  const resources = resourcesOf(definitions)
  const roles = rolesFor(definitions, options)
  const site = webhookSite(definitions, webhooks, { namespace, name })
  if (!site || !hasWebhooks(definitions)) return [...resources.map(crdOf), ...roles]

  const configurations = configurationsOf(admissionWebhooks(definitions), site, namespaces)
    .filter(({ webhooks }) => webhooks.length > 0)
    .map(({ kind: { apiVersion, kind } }) => ({ apiVersion, kind, metadata: { name: site.configuration } }))
  return [
    ...resources.map((resource) => crdCalling(resource, clientConfigOf(site, conversionPath))),
    ...roles,
    ...(site.url ? [] : [serviceFor(site, name, webhooks.address)]),
    ...configurations,
  ]
}

const serviceFor = ({ service }: WebhookSite, app: string, address = defaultWebhookAddress): object => ({
  apiVersion: Service.apiVersion,
  kind: Service.kind,
  metadata: service,
  spec: {
    selector: { 'app.kubernetes.io/name': fitName(app) },
    ports: [{ name: webhookPortName, port: servicePort, targetPort: parseAddress('webhook', address).port }],
  },
})
