import { clone, equal, fieldOf, isFields, isList, own, type Fields } from '../../kube/json.js'
import { isOfKind, type KubeObject } from '../../kube/kind.js'
import { DaemonSet, Deployment, Pod, ReplicaSet, Secret, StatefulSet } from '../../kube/kinds.js'
import { statusOf } from '../../runtime/managed-fields/owned-status.js'
import { outsideAnnotation } from '../../runtime/ownership/marks.js'
import { heldIn } from '../../runtime/ownership/outside-record.js'
import type { Outcome } from './planned-writes.js'

/** A field that would differ. An item of a list is named where it has a name, as in `spec.containers[app].image`. */
export interface FieldChange {
  path: string
  before?: unknown
  after?: unknown
}

/** What would become of one object. */
export interface Change {
  action: 'create' | 'change' | 'replace' | 'delete'
  apiVersion: string
  kind: string
  namespace?: string
  name: string
  /** Whether its running pods would be replaced. */
  restarts: boolean
  fields: FieldChange[]
}

export function changesIn(outcomes: readonly Outcome[]): Change[] {
  return outcomes.flatMap(({ before, after }): Change[] => {
    const object = after ?? before
    if (!object) return []
    const { apiVersion, kind } = object
    const action = actionOf(before, after)
    const all = after ? differences(contentOf(before), contentOf(after), '') : []
    // The server has not seen the replacement, so that lacks its defaults and its status.
    const fields = action === 'replace' ? all.filter((field) => field.after !== undefined) : all
    if (action === 'change' && fields.length === 0) return []
    const { namespace, name } = object.metadata
    const restarts = before !== undefined && after !== undefined && replacesPods(before, after)
    return [
      {
        action,
        apiVersion,
        kind,
        namespace,
        name,
        restarts,
        fields: isOfKind(Secret, object) ? fields.map(hidden) : fields,
      },
    ]
  })
}

function actionOf(before: KubeObject | undefined, after: KubeObject | undefined): Change['action'] {
  if (!before || !after) return before ? 'delete' : 'create'
  return before.metadata.uid === after.metadata.uid ? 'change' : 'replace'
}

function replacesPods(before: KubeObject, after: KubeObject): boolean {
  const isReplaced = actionOf(before, after) === 'replace'
  if (isOfKind(Pod, before) && isOfKind(Pod, after))
    return isReplaced || !equal(imagesOf(before), imagesOf(after))
  if (
    ![Deployment, StatefulSet, DaemonSet, ReplicaSet].some(
      (kind) => kind.kind === before.kind && before.apiVersion === kind.apiVersion,
    )
  )
    return false
  const [was, now] = [specOf(before), specOf(after)]
  if (was.replicas === 0) return false
  const waits =
    after.kind === ReplicaSet.kind ||
    now.paused === true ||
    (isFields(now.updateStrategy) && now.updateStrategy.type === 'OnDelete')
  return isReplaced || (!waits && !equal(was.template, now.template))
}

const imagesOf = ({ spec }: Pod): unknown => spec?.containers.map(({ image }) => image)

function specOf(object: KubeObject): Fields {
  const spec = fieldOf(object, 'spec')
  return isFields(spec) ? spec : {}
}

/** Without what the server keeps for itself. */
function contentOf(object: KubeObject | undefined): Fields {
  if (!object) return {}
  const { labels, finalizers } = object.metadata
  // The changes to outside resources are shown themselves, and not the record of them.
  const annotations = { ...object.metadata.annotations, [outsideAnnotation]: undefined }
  const others = statusOf(object).createdOnce?.filter((entry) => !heldIn(entry))
  const status = others && { ...statusOf(object), createdOnce: others.length > 0 ? others : undefined }
  const ownerReferences = object.metadata.ownerReferences?.map(({ kind, name }) => `${kind}/${name}`)
  return clone({
    ...object,
    ...(status && { status }),
    apiVersion: undefined,
    kind: undefined,
    metadata: { labels, annotations, finalizers, ownerReferences },
  })
}

export function differences(before: unknown, after: unknown, path: string): FieldChange[] {
  if (
    equal(before, after) ||
    /^status\.(.*\.)?(lastTransitionTime|observedGeneration|(last|next)RetryTime)$/.test(path)
  )
    return []
  const [was, now] = [before, after].map((value, index, both) =>
    partsOf(value ?? (isList(both[1 - index]) ? [] : {})),
  )
  if (!was || !now) return [{ path, before, after }]
  const steps = [...new Set([...was.keys(), ...now.keys()])]
  const inner = steps.flatMap((step) =>
    differences(was.get(step), now.get(step), path ? path + step : step.slice(1)),
  )
  // A new order of containers or variables restarts pods, and a field such as `emptyDir: {}` has no parts.
  const showsNothing = inner.length === 0 && /^spec\b/.test(path)
  return showsNothing ? [{ path, before, after }] : inner
}

/** The parts of an object or of a list of objects, each by the step that leads to it. */
function partsOf(value: unknown): Map<string, unknown> | undefined {
  if (isFields(value)) return new Map(Object.entries(value).map(([name, field]) => [`.${name}`, field]))
  if (!isList(value) || !value.every(isFields)) return undefined
  const names = value.map((item) => own(item, 'name') ?? (own(item, 'status') && own(item, 'type')))
  const areKeys = names.every((name) => typeof name === 'string') && new Set(names).size === names.length
  return new Map(value.map((item, index) => [`[${areKeys ? names[index] : index}]`, item]))
}

/** `kubectl apply` copies a Secret's data into an annotation. */
function hidden(change: FieldChange): FieldChange {
  if (!/^(data|stringData|metadata\.annotations)\b/.test(change.path)) return change
  const hide = (value: unknown): string | undefined => (value === undefined ? undefined : '(hidden)')
  return { path: change.path, before: hide(change.before), after: hide(change.after) }
}
