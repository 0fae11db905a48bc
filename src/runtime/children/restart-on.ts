import { createHmac } from 'node:crypto'
import { TerminalError } from '../../failure/errors.js'
import { canonicalJson } from '../../kube/json-text.js'
import { fieldOf, isFields, merge, valueAt, type Fields } from '../../kube/json.js'
import { keyOf, type Kind, type KubeObject, type Manifest } from '../../kube/kind.js'

/** On the pod template, where a new value makes Kubernetes replace the pods. */
const markAnnotation = 'evenkeel.dev/restart-on'
/** On a workload that had pods before it had `restartOn`, until the first change. */
const baselineAnnotation = 'evenkeel.dev/restart-baseline'

const templatePaths = [
  ['spec', 'template'],
  ['spec', 'jobTemplate', 'spec', 'template'],
]

/** Where a manifest has its pod template. It throws if there is none. */
export function templatePathIn(kind: Kind, manifest: Manifest): string[] {
  const path = templatePaths.find((each) => isFields(valueAt(manifest, each)))
  if (path) return path
  throw new TerminalError(
    `restartOn needs a pod template, and this ${kind.kind} has no spec.template. Use it on a workload, such as a Deployment.`,
  )
}

/**
 * For a workload whose template has no mark yet, the digest of the data that its pods were started with. It is empty
 * if the workload had no `restartOn` before.
 */
export function baselineOf(workload: KubeObject, templatePath: string[]): string | undefined {
  if (valueAt(workload, markPathOf(templatePath)) !== undefined) return undefined
  return workload.metadata.annotations?.[baselineAnnotation] ?? ''
}

const markPathOf = (templatePath: string[]): string[] => [
  ...templatePath,
  'metadata',
  'annotations',
  markAnnotation,
]

/** The manifest with a mark that changes when the data of `inputs` does. */
export function withRestartMark(
  manifest: Manifest,
  templatePath: string[],
  inputs: readonly (KubeObject | undefined)[],
  baseline: string | undefined,
): Manifest {
  const digest = digestOfData(inputs.filter((input) => input !== undefined))
  const keepsItsPods = baseline === '' || baseline === digest
  const path = keepsItsPods ? ['metadata', 'annotations', baselineAnnotation] : markPathOf(templatePath)
  const marked = merge(
    manifest,
    path.reduceRight<Fields | string>((value, name) => ({ [name]: value }), digest),
  )
  return { ...manifest, ...(isFields(marked) && marked) }
}

/** The key is the uids of the Secrets, so whoever may read only the workload cannot test a guess at their data. */
function digestOfData(inputs: KubeObject[]): string {
  const uids = inputs.filter(({ kind }) => kind === 'Secret').map(({ metadata }) => metadata.uid)
  const contents = inputs.map((input) => canonicalJson([input.kind, keyOf(input.metadata), dataOf(input)]))
  return createHmac('sha256', uids.sort().join()).update(contents.sort().join()).digest('hex').slice(0, 32)
}

function dataOf(input: KubeObject): unknown {
  const isConfig = input.apiVersion === 'v1' && ['ConfigMap', 'Secret'].includes(input.kind)
  return isConfig
    ? [fieldOf(input, 'data') ?? {}, fieldOf(input, 'binaryData') ?? {}]
    : { ...input, apiVersion: undefined, metadata: undefined, status: undefined }
}
