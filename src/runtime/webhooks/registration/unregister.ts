import type { Client } from '../../../kube/client-types.js'
import { resourceName } from '../../../kube/kind.js'
import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from '../../../kube/kinds.js'
import type { Resource } from '../../../resource/resource-types.js'
import { hasConverters, versionsOf } from '../../../resource/versions.js'

export async function removeConfigurations(client: Client, name: string): Promise<void> {
  await client.delete(MutatingWebhookConfiguration, name)
  await client.delete(ValidatingWebhookConfiguration, name)
}

/** Turns conversion off for resources that have lost their converters, once their CRDs have lost those versions too. */
export async function removeConversions(client: Client, resources: readonly Resource[]): Promise<void> {
  for (const resource of resources.filter(({ definition }) => !hasConverters(definition))) {
    const crd = await client.get(CustomResourceDefinition, resourceName(resource))
    const known = versionsOf(resource.definition).map(({ name }) => name)
    if (!crd?.spec.conversion?.webhook || !crd.spec.versions.every(({ name }) => known.includes(name)))
      continue
    await client.patch(CustomResourceDefinition, crd, {
      metadata: { resourceVersion: crd.metadata.resourceVersion },
      spec: { conversion: { strategy: 'None', webhook: null } },
    })
  }
}
