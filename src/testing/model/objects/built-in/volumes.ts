// The rules for a pod's volumes.
import type * as k8s from '@kubernetes/client-node/dist/gen/models/all.js'
import { isFields } from '../../../../kube/json.js'
import type { Wire } from '../../../../kube/wire.js'
import type { Problems } from '../errors.js'
import { checkName, dnsLabel } from '../names.js'
import { NotModelled } from '../types.js'
import { checkNotGated } from './checks.js'
import { checkClaimSpec } from './core.js'
import { checkFieldRef, checkResourceRef } from './variables.js'

type Volume = Wire<k8s.V1Volume>

/** Of several sources, the server takes the first in this order, and refuses the others. */
const knownSources = [
  'emptyDir',
  'hostPath',
  'secret',
  'nfs',
  'persistentVolumeClaim',
  'downwardAPI',
  'configMap',
  'projected',
  'csi',
  'ephemeral',
]

/** Returns the names of the volumes that are valid. */
export function checkVolumes(volumes: Volume[], field: string, problems: Problems): Set<string> {
  const names = new Set<string>()
  volumes.forEach((volume, index) => {
    const [path, found] = [`${field}[${index}]`, problems.causes.length]
    const sources = Object.entries(volume).flatMap(([name, source]) => (isFields(source) ? name : []))
    const unknown = sources.find((name) => !knownSources.includes(name))
    if (unknown) throw new NotModelled(`a volume of the type ${unknown}`)
    const more = knownSources.filter((name) => sources.includes(name)).slice(1)
    for (const name of more) problems.forbidden(`${path}.${name}`, 'may not specify more than 1 volume type')
    checkSource({ ...volume, ...Object.fromEntries(more.map((name) => [name, undefined])) }, path, problems)
    if (volume.name) checkName(volume.name, dnsLabel, `${path}.name`, problems)
    else problems.required(`${path}.name`)
    if (names.has(volume.name)) problems.duplicate(`${path}.name`, volume.name)
    if (problems.causes.length === found) names.add(volume.name)
  })
  return names
}

function checkSource(volume: Volume, field: string, problems: Problems): void {
  const { configMap, secret, hostPath, persistentVolumeClaim: claim, nfs, csi, ephemeral } = volume
  if (configMap && !configMap.name) problems.required(`${field}.configMap.name`)
  if (secret && !secret.secretName) problems.required(`${field}.secret.secretName`)
  if (hostPath && !hostPath.path) problems.required(`${field}.hostPath.path`)
  if (claim && !claim.claimName) problems.required(`${field}.persistentVolumeClaim.claimName`)
  if (nfs && !nfs.path.startsWith('/'))
    problems.invalid(`${field}.nfs.path`, nfs.path, 'must be an absolute path')
  if (csi?.nodePublishSecretRef && !csi.nodePublishSecretRef.name)
    problems.required(`${field}.csi.nodePublishSecretRef.name`)
  if (ephemeral?.volumeClaimTemplate)
    checkClaimSpec(
      ephemeral.volumeClaimTemplate.spec,
      `${field}.ephemeral.volumeClaimTemplate.spec`,
      problems,
    )
  else if (ephemeral) problems.required(`${field}.ephemeral.volumeClaimTemplate`)
  checkFiles(volume, field, problems)
  volume.projected?.sources?.forEach((source, index) =>
    checkProjection(source, `${field}.projected.sources[${index}]`, problems),
  )
}

function checkProjection(source: Wire<k8s.V1VolumeProjection>, field: string, problems: Problems): void {
  for (const name of ['clusterTrustBundle', 'podCertificate'] as const)
    checkNotGated(source[name], `a projected ${name}`)
  for (const name of ['configMap', 'secret'] as const)
    if (source[name] && !source[name].name) problems.required(`${field}.${name}.name`)
  if (source.serviceAccountToken)
    checkPath(source.serviceAccountToken.path, `${field}.serviceAccountToken.path`, problems)
  const seconds = source.serviceAccountToken?.expirationSeconds
  if (seconds !== undefined && seconds < 600)
    problems.invalid(
      `${field}.serviceAccountToken.expirationSeconds`,
      seconds,
      'may not specify a duration less than 10 minutes',
    )
  checkFiles(source, field, problems)
}

function checkFiles(
  source: Pick<Volume, 'configMap' | 'secret' | 'downwardAPI'>,
  field: string,
  problems: Problems,
): void {
  for (const name of ['configMap', 'secret'] as const)
    source[name]?.items?.forEach(({ path }, index) =>
      checkPath(path, `${field}.${name}.items[${index}].path`, problems),
    )
  source.downwardAPI?.items?.forEach(({ fieldRef, resourceFieldRef }) => {
    const place = `${field}.downwardAPI`
    if (fieldRef) checkFieldRef(fieldRef, 'volume', `${place}.fieldRef`, problems)
    else if (resourceFieldRef) checkResourceRef(resourceFieldRef, `${place}.resourceFieldRef`, problems)
    else problems.required(place, 'one of fieldRef and resourceFieldRef is required')
  })
}

function checkPath(path: string, field: string, problems: Problems): void {
  if (!path) problems.required(field)
  if (path.startsWith('/')) problems.invalid(field, path, 'must be a relative path')
}
