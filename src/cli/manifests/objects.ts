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
import { clientConfigOf, conversionPath, servicePort } from '../../runtime/webhooks/registration/manifests.js'
import { fitName } from '../../workloads/names.js'

/**
 * To apply these again must take nothing from a running manager. So the CRDs have no CA, and the webhook
 * configurations are left to the manager.
 */
export function manifestsFor(definitions: readonly Definition[], options: RoleOptions): object[] {
  const { name = defaultProgramName(definitions), namespace, webhooks = {} } = options
  const resources = resourcesOf(definitions)
  const roles = rolesFor(definitions, options)
  const site = webhookSite(definitions, webhooks, { namespace, name })
  if (!site || !hasWebhooks(definitions)) return [...resources.map(crdOf), ...roles]

  return [
    ...resources.map((resource) => crdCalling(resource, clientConfigOf(site, conversionPath))),
    ...roles,
    ...(site.url ? [] : [serviceFor(site, name, webhooks.address)]),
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
