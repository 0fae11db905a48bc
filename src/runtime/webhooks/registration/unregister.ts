import type { Client } from '../../../kube/client-types.js'
import { resourceName } from '../../../kube/kind.js'
import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from '../../../kube/kinds.js'
import { conversionCalling, unregistered } from '../../../resource/crd.js'
import type { Resource } from '../../../resource/resource-types.js'
import { hasConverters, versionsOf } from '../../../resource/versions.js'
import type { WebhookSite } from '../../define/webhook-site.js'
import { convertedByAnnotation, installationAt } from './installation.js'

export async function hasConfigurations(client: Client, name: string): Promise<boolean> {
  const found = await Promise.all([
    client.get(MutatingWebhookConfiguration, name),
    client.get(ValidatingWebhookConfiguration, name),
  ])
  return found.some((each) => each?.webhooks?.length)
}

export async function removeConfigurations(client: Client, name: string): Promise<void> {
  await client.delete(MutatingWebhookConfiguration, name)
  await client.delete(ValidatingWebhookConfiguration, name)
}

/** Turns conversion off for resources that have lost their converters, once their CRDs have lost those versions too. */
export async function removeConversions(client: Client, resources: readonly Resource[]): Promise<void> {
  for (const resource of resources.filter(({ definition }) => !hasConverters(definition))) {
    const crd = await client.get(CustomResourceDefinition, resourceName(resource))
    const known = versionsOf(resource.definition).map(({ name }) => name)
    const isRegistered = crd?.spec.conversion?.webhook ?? crd?.metadata.annotations?.[convertedByAnnotation]
    if (!isRegistered || !crd?.spec.versions.every(({ name }) => known.includes(name))) continue
    await client.patch(CustomResourceDefinition, crd, {
      metadata: {
        resourceVersion: crd.metadata.resourceVersion,
        annotations: { [convertedByAnnotation]: null },
      },
      spec: { conversion: { strategy: 'None', webhook: null } },
    })
  }
}

/** Takes an installation that has ended out of the CRDs that name it. Their conversions fail until another registers. */
export async function releaseConversions(client: Client, site: WebhookSite): Promise<void> {
  for (const { metadata } of await client.list(CustomResourceDefinition, { metadataOnly: true })) {
    if (metadata.annotations?.[convertedByAnnotation] !== installationAt(site)) continue
    const annotation = `/metadata/annotations/${convertedByAnnotation.replace('/', '~1')}`
    await client.patch(CustomResourceDefinition, metadata.name, [
      { op: 'test', path: annotation, value: installationAt(site) },
      { op: 'remove', path: annotation },
      { op: 'replace', path: '/spec/conversion', value: conversionCalling(unregistered) },
    ])
  }
}
