import { resourceName, type KubeObject } from '../../../kube/kind.js'
import { ConfigMap, Namespace, Pod, ServiceAccount } from '../../../kube/kinds.js'
import { objectPath } from '../../../kube/paths.js'
import { responseError } from '../../../kube/response-error.js'
import type { ActorContext } from './context.js'

const account = 'default'
const rootCa = 'kube-root-ca.crt'

const rootCaDescription =
  'Contains a CA bundle that can be used to verify the kube-apiserver when using internal endpoints such as the internal service IP or kubernetes.default.svc. No other usage is guaranteed across distributions of Kubernetes clusters.'

/** Keeps the default service account and the root certificate's ConfigMap in each namespace. */
export function furnishNamespaces(context: ActorContext): void {
  const lacksAccount = (namespace: string) => !context.get(ServiceAccount, { namespace, name: account })
  const lacksRootCa = (namespace: string) => !context.get(ConfigMap, { namespace, name: rootCa })

  const queue = context.queueOf('service-account', Namespace, async ({ metadata }) => {
    const { name: namespace, deletionTimestamp } = metadata
    if (deletionTimestamp) return
    if (lacksAccount(namespace))
      await context.client.create(ServiceAccount, { metadata: { namespace, name: account } })
    if (lacksRootCa(namespace))
      await context.client.create(ConfigMap, {
        metadata: {
          namespace,
          name: rootCa,
          annotations: { 'kubernetes.io/description': rootCaDescription },
        },
        data: { 'ca.crt': 'The in-memory API server has no certificate.\n' },
      })
  })

  context.on(Namespace, ({ before, object: { metadata } }) => {
    if (!before && (lacksAccount(metadata.name) || lacksRootCa(metadata.name))) queue.add(metadata)
  })
  context.on(ServiceAccount, ({ after, object: { metadata } }) => {
    if (!after && metadata.name === account) queue.add({ name: metadata.namespace })
  })
  context.on(ConfigMap, ({ after, object: { metadata } }) => {
    if (!after && metadata.name === rootCa) queue.add({ name: metadata.namespace })
  })
}

/** Deletes all that is in a namespace which is being deleted, and then lets the namespace go. */
export function emptyNamespaces(context: ActorContext): void {
  const terminating = new Set<string>()
  const contentsOf = (namespace: string) =>
    [...context.server.store.all()].filter(({ object }) => object.metadata.namespace === namespace)

  const queue = context.queueOf('namespace', Namespace, async (namespace) => {
    const { metadata, spec } = namespace
    if (!metadata.deletionTimestamp || !spec?.finalizers?.includes('kubernetes')) return
    // Pods go first, so that none outlives the policies that confine it.
    const remaining = () => {
      const contents = contentsOf(metadata.name)
      const pods = contents.filter(({ type }) => resourceName(type) === Pod.plural)
      return pods.length > 0 ? pods : contents
    }
    for (const { type, object } of remaining())
      if (!object.metadata.deletionTimestamp) await context.client.delete(context.served(type), object)

    const left = remaining()
    if (left.some(({ object }) => !object.metadata.deletionTimestamp)) return
    const conditions = conditionsFor(
      left.map(({ type, object }) => [`${type.plural}.${type.group}`, object]),
    ).map((condition) => {
      const earlier = namespace.status?.conditions?.find(({ type }) => type === condition.type)
      const since = earlier?.status === condition.status ? earlier.lastTransitionTime : context.timestamp
      return { ...condition, lastTransitionTime: since }
    })
    await context.setStatus(Namespace, namespace, { ...namespace.status, conditions })
    const latest = context.get(Namespace, metadata)
    if (left.length > 0 || !latest) return
    await finalize(context, latest)
  })

  context.on(Namespace, ({ after, object: { metadata } }) => {
    if (!after?.metadata.deletionTimestamp) return void terminating.delete(metadata.name)
    terminating.add(metadata.name)
    queue.add(metadata)
  })
  context.onAny(({ object: { metadata } }) => {
    if (metadata.namespace && terminating.has(metadata.namespace)) queue.add({ name: metadata.namespace })
  })
}

/** The client knows no such subresource. */
async function finalize({ server, clock }: ActorContext, namespace: Namespace): Promise<void> {
  const path = objectPath(Namespace, undefined, namespace.metadata.name, 'finalize')
  const finalizers = namespace.spec?.finalizers?.filter((each) => each !== 'kubernetes')
  const body = { ...namespace, spec: { finalizers } }
  const response = await server.send({ method: 'PUT', path, body, timeoutMs: 60_000 })
  if (response.code >= 300) throw responseError(response, { path }, clock.now())
}

function conditionsFor(left: [resource: string, object: KubeObject][]) {
  const resources = tally(
    left.map(([resource]) => resource),
    'has',
  )
  const finalizers = tally(
    left.flatMap(([, { metadata }]) => metadata.finalizers ?? []),
    'in',
  )
  const clear = (type: string, reason: string, message: string) => ({
    type,
    status: 'False',
    reason,
    message,
  })
  const holds = (type: string, reason: string, message: string) => ({ type, status: 'True', reason, message })
  return [
    clear(
      'NamespaceDeletionDiscoveryFailure',
      'ResourcesDiscovered',
      'All resources successfully discovered',
    ),
    clear(
      'NamespaceDeletionGroupVersionParsingFailure',
      'ParsedGroupVersions',
      'All legacy kube types successfully parsed',
    ),
    clear(
      'NamespaceDeletionContentFailure',
      'ContentDeleted',
      'All content successfully deleted, may be waiting on finalization',
    ),
    resources
      ? holds(
          'NamespaceContentRemaining',
          'SomeResourcesRemain',
          `Some resources are remaining: ${resources}`,
        )
      : clear('NamespaceContentRemaining', 'ContentRemoved', 'All content successfully removed'),
    finalizers
      ? holds(
          'NamespaceFinalizersRemaining',
          'SomeFinalizersRemain',
          `Some content in the namespace has finalizers remaining: ${finalizers}`,
        )
      : clear(
          'NamespaceFinalizersRemaining',
          'ContentHasNoFinalizers',
          'All content-preserving finalizers finished',
        ),
  ]
}

const tally = (names: string[], word: string): string =>
  [...new Set(names)]
    .map((name) => `${name} ${word} ${names.filter((each) => each === name).length} resource instances`)
    .sort()
    .join(', ')
