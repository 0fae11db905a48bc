import type { Kind, KubeObject, Manifest } from '../../../kube/kind.js'
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../../../kube/kinds.js'
import { requirementsOf, type LabelSelector } from '../../../kube/selector.js'
import type { ClientConfig } from '../../../resource/crd.js'
import type { WebhookSite } from '../../define/webhook-site.js'
import { bindingsResource } from '../admission/binding.js'
import { namespaceRequirements, type Requirements } from '../admission/scope.js'
import { pathOf, type AdmissionWebhook } from '../admission/webhooks.js'

export const conversionPath = '/convert'
export const servicePort = 443

type Webhook = NonNullable<MutatingWebhookConfiguration['webhooks']>[number]

/** Either kind of webhook configuration. */
export type ConfigurationKind = Kind<
  KubeObject & { webhooks?: Webhook[] },
  Manifest & { webhooks?: Webhook[] }
>

export interface Configuration {
  kind: ConfigurationKind
  /** If there are none, the configuration should not exist. */
  webhooks: Webhook[]
}

export const clientConfigOf = ({ url, service }: WebhookSite, path: string): ClientConfig =>
  url ? { url: url.origin + path } : { service: { ...service, path, port: servicePort } }

/** The name in a certificate that the API server accepts. */
export const hostOf = ({ url, service }: WebhookSite): string =>
  url ? url.hostname.replace(/[[\]]/g, '') : `${service.name}.${service.namespace}.svc`

/** The two webhook configurations, with no CA. `namespaces` are those that the manager watches. */
export function configurationsOf(
  all: readonly AdmissionWebhook[],
  site: WebhookSite,
  namespaces: readonly string[] = [],
): Configuration[] {
  const ofType = (type: AdmissionWebhook['type']): Webhook[] =>
    all.filter((each) => each.type === type).map((each) => entryOf(each, site, namespaces))
  return [
    { kind: MutatingWebhookConfiguration, webhooks: ofType('mutate') },
    { kind: ValidatingWebhookConfiguration, webhooks: ofType('validate') },
  ]
}

function entryOf(webhook: AdmissionWebhook, site: WebhookSite, namespaces: readonly string[]): Webhook {
  const { type, name, suffix, kind, rule, matchPolicy, matchConditions, handlers, isIndirect } = webhook
  return {
    name: `${name}.${suffix ? `${suffix}.` : ''}evenkeel.dev`,
    admissionReviewVersions: ['v1'],
    clientConfig: clientConfigOf(site, pathOf(webhook)),
    rules: [
      {
        apiGroups: [kind.group],
        apiVersions: rule.versions,
        resources: [
          ...rule.subresources.map((each) => (each ? `${kind.plural}/${each}` : kind.plural)),
          ...(rule.subresources.includes('binding') ? [bindingsResource] : []),
        ],
        operations: [...rule.operations],
        // The list is atomic, so leaving out the server's default would make each apply a change to it.
        scope: '*',
      },
    ],
    matchPolicy,
    namespaceSelector: selecting(namespaceRequirements(webhook, site, namespaces)),
    objectSelector: isIndirect ? undefined : selecting(requirementsOf(handlers.selector ?? '')),
    matchConditions: matchConditions.length > 0 ? [...matchConditions] : undefined,
    sideEffects: 'NoneOnDryRun',
    // Only the user's mutators, which match every version, may depend on what a later one does.
    reinvocationPolicy: type === 'mutate' && matchPolicy === 'Equivalent' ? 'IfNeeded' : undefined,
    failurePolicy: webhook.failurePolicy,
    timeoutSeconds: webhook.timeoutSeconds,
  }
}

const selecting = (matchExpressions: Requirements): LabelSelector | undefined =>
  matchExpressions.length > 0 ? { matchExpressions } : undefined
