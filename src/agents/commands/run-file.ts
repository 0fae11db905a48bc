import { AgentRun } from '../index.js'
import { runSpec } from '../resources/run-spec.js'
import { UsageError } from '../../base/usage-error.js'
import type { ManifestOf } from '../../index.js'
import { isFields, isList } from '../../kube/json.js'
import { readManifests } from '../../testing/manifests.js'

export type Manifest = Pick<AgentRun, 'spec'> & Pick<ManifestOf<typeof AgentRun>, 'metadata'>

/** What the API server adds to a run's metadata, and a new run must not bring. */
const storedMetadata = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
]

/** Reads a run as a person wrote it, or as `kubectl get` printed it. */
export function readRunFile(file: string): Manifest {
  const [manifest, ...others] = readManifests([file])
  if (manifest?.kind !== AgentRun.kind || manifest.apiVersion !== AgentRun.apiVersion || others.length > 0) {
    const found = manifest
      ? [manifest, ...others].map(({ kind, apiVersion }) => `${kind} (${apiVersion})`)
      : ['nothing']
    throw new UsageError(
      `${file} must hold one AgentRun (${AgentRun.apiVersion}), and holds ${found.join(', ')}. Apply other objects with kubectl first.`,
    )
  }
  const { name, generateName, namespace, labels, annotations, ownerReferences, finalizers } =
    manifest.metadata ?? {}
  const metadata = { name, generateName, namespace, labels, annotations, ownerReferences, finalizers }
  const given = withoutNulls(manifest.spec)
  const { data: spec, error } = runSpec.safeParse(given)
  const unknown = [
    ...keysBeyond(manifest, ['apiVersion', 'kind', 'metadata', 'spec', 'status']),
    ...keysBeyond(manifest.metadata ?? {}, [...Object.keys(metadata), ...storedMetadata]).map(
      (key) => `metadata.${key}`,
    ),
    ...droppedFields(given, spec, 'spec'),
  ]
  const problems = [
    ...unknown.map((field) => `${field} is not a field of an AgentRun`),
    ...(error?.issues ?? []).map(({ path, message }) => `${['spec', ...path].join('.')}: ${message}`),
  ]
  if (!spec || problems.length > 0) throw new UsageError(`In ${file}, ${problems.join('; ')}`)
  return { metadata, spec }
}

const keysBeyond = (object: object, known: string[]): string[] =>
  Object.keys(object).filter((key) => !known.includes(key))

/** The API server too takes a key with no value as left out. */
function withoutNulls(value: unknown): unknown {
  if (isList(value)) return value.map(withoutNulls)
  if (!isFields(value)) return value
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, field]) => (field === null ? [] : [[key, withoutNulls(field)]])),
  )
}

/** What the schema does not know, at any depth. A misspelt `push` would otherwise lose the work. */
function droppedFields(given: unknown, parsed: unknown, path: string): string[] {
  if (isList(given) && isList(parsed))
    return given.flatMap((item, index) => droppedFields(item, parsed[index], `${path}[${index}]`))
  if (!isFields(given) || !isFields(parsed)) return []
  return Object.entries(given).flatMap(([key, field]) =>
    Object.hasOwn(parsed, key) ? droppedFields(field, parsed[key], `${path}.${key}`) : `${path}.${key}`,
  )
}
