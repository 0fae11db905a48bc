import type { Kind, KubeObject, Manifest } from '../../../kube/kind.js'
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../../../kube/kinds.js'
import { requirementsOf, type LabelSelector } from '../../../kube/selector.js'
import type { ClientConfig } from '../../../resource/crd.js'
import type { WebhookSite } from '../../define/webhook-site.js'
import type { AdmissionWebhook } from '../admission/webhooks.js'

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
  const { type, name, path, kind, operations, failurePolicy, timeoutSeconds, handlers } = webhook
  return {
    name: `${name}.evenkeel.dev`,
    admissionReviewVersions: ['v1'],
    clientConfig: clientConfigOf(site, path),
    rules: [
      {
        apiGroups: [kind.group],
        apiVersions: [kind.version],
        resources: [kind.plural],
        operations: [...new Set(operations)],
        // The list is atomic, so leaving out the server's default would make each apply a change to it.
        scope: '*',
      },
    ],
    // A request for any other version is converted first.
    matchPolicy: 'Equivalent',
    namespaceSelector: selecting(namespaceRequirements(webhook, site, namespaces)),
    objectSelector: selecting(requirementsOf(handlers.selector ?? '')),
    sideEffects: 'NoneOnDryRun',
    reinvocationPolicy: type === 'mutate' ? 'IfNeeded' : undefined,
    failurePolicy,
    timeoutSeconds,
  }
}

type Requirements = NonNullable<LabelSelector['matchExpressions']>

const selecting = (matchExpressions: Requirements): LabelSelector | undefined =>
  matchExpressions.length > 0 ? { matchExpressions } : undefined

const nameLabel = 'kubernetes.io/metadata.name'

function namespaceRequirements(
  { kind, handlers: { namespaceSelector } }: AdmissionWebhook,
  { url, service }: WebhookSite,
  watched: readonly string[],
): Requirements {
  const own = requirementsOf(namespaceSelector ?? '')
  const askedFor = own.flatMap(({ key, operator, values = [] }) =>
    key === nameLabel && operator === 'In' ? values : [],
  )
  const asksForAll = namespaceSelector !== undefined && own.length === 0
  const isBuiltIn = !kind.group.includes('.') || kind.group.endsWith('.k8s.io')
  // A webhook that is down must not keep its own pods, or the cluster's, from starting.
  const vital = isBuiltIn && !asksForAll ? ['kube-system', ...(url ? [] : [service.namespace])] : []
  const exempt = [...new Set(vital)].filter((name) => !askedFor.includes(name))
  return [
    ...own,
    ...(watched.length > 0 && kind.namespaced
      ? [{ key: nameLabel, operator: 'In', values: [...watched] }]
      : []),
    ...(exempt.length > 0 ? [{ key: nameLabel, operator: 'NotIn', values: exempt }] : []),
  ]
}
