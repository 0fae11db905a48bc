import * as kinds from '../../../kube/kinds.js'
import { applyManifests } from '../../install.js'
import type { AnyManifest } from '../../manifests.js'
import { untilWebhooksInForce } from '../../webhooks.js'
import { ofKind } from '../kubebuilder/manager.js'
import type { Project } from '../kubebuilder/project.js'
import type { WebhookRelay } from './webhook-relay.js'

interface ClientConfig {
  service?: { name: string; port?: number; path?: string }
}

// The most that Kubernetes allows. A call may have to wait for the program's start.
const timeoutSeconds = 30

/** Installs all that a project's manager needs, with its webhooks behind the relay. Resolves to their ports. */
export async function installProject(
  kubeconfig: string,
  project: Project,
  relay: WebhookRelay,
): Promise<number[]> {
  const { manager } = project
  const ports = new Set<number>()
  function redirected<Hook extends { clientConfig?: ClientConfig }>(hook: Hook) {
    const service = hook.clientConfig?.service
    if (!service) return hook
    const port = manager.portBehind(service)
    ports.add(port)
    return { ...hook, clientConfig: relay.clientConfigFor(port, service.path) }
  }
  const crds = ofKind(project.crds, kinds.CustomResourceDefinition).map((crd): AnyManifest => {
    const { conversion } = crd.spec
    if (!conversion?.webhook) return crd
    return {
      ...crd,
      spec: { ...crd.spec, conversion: { ...conversion, webhook: redirected(conversion.webhook) } },
    }
  })
  const webhooks = [
    ...ofKind(project.webhooks, kinds.MutatingWebhookConfiguration),
    ...ofKind(project.webhooks, kinds.ValidatingWebhookConfiguration),
  ].map((each): AnyManifest => ({
    ...each,
    webhooks: each.webhooks?.map((hook) => ({ ...redirected(hook), timeoutSeconds })),
  }))

  const target = { kubeconfig, namespace: manager.namespace }
  await applyManifests(target, project.installed)
  await applyManifests(target, [...crds, ...webhooks])
  if (webhooks.length > 0) await untilWebhooksInForce(kubeconfig, [])
  return [...ports]
}
