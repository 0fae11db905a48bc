// The history of a StatefulSet's templates.
import { equal, isFields, valueAt } from '../../../../kube/json.js'
import { ControllerRevision, type StatefulSet } from '../../../../kube/kinds.js'
import type { ActorContext } from '../context.js'
import { claim, controlledBy } from './ownership.js'
import { hashOf, type Template } from './pods.js'

export interface Revisions {
  /** Oldest first. */
  all: ControllerRevision[]
  /** That of the pods which the rollout has not reached. */
  current: ControllerRevision
  /** That of the present template. */
  update: ControllerRevision
  collisionCount: number
}

export function templateOf({ data }: ControllerRevision): Template {
  const template = valueAt(data, ['spec', 'template'])
  return isFields(template) ? ({ metadata: template.metadata, spec: template.spec } as Template) : {}
}

/** Makes the present template the newest revision. A template that was used before gets its old revision back. */
export async function recordRevisions(context: ActorContext, set: StatefulSet): Promise<Revisions> {
  const { namespace, annotations } = set.metadata
  const { template = {} } = set.spec ?? {}
  const all = (await claim(context, set, ControllerRevision)).sort((a, b) => a.revision - b.revision)
  const revision = (all.at(-1)?.revision ?? 0) + 1
  let collisionCount = set.status?.collisionCount ?? 0
  let update = all.findLast((each) => equal(templateOf(each), template))
  if (!update) {
    const nameFor = (hash: string) => `${set.metadata.name.slice(0, 223)}-${hash}`
    let hash = hashOf(template, collisionCount)
    while (context.get(ControllerRevision, { namespace, name: nameFor(hash) }))
      hash = hashOf(template, ++collisionCount)
    const labels = { ...template.metadata?.labels, 'controller.kubernetes.io/hash': hash }
    update = await context.client.create(ControllerRevision, {
      metadata: { namespace, name: nameFor(hash), labels, annotations, ownerReferences: [controlledBy(set)] },
      data: { spec: { template: { $patch: 'replace', ...template } } },
      revision,
    })
  } else if (update !== all.at(-1))
    update = await context.client.patch(ControllerRevision, update, { revision })
  const current = all.find(({ metadata }) => metadata.name === set.status?.currentRevision) ?? update
  return { all, current, update, collisionCount }
}

/** Deletes the oldest revisions beyond the limit. Those that are in use stay, and do not count. */
export async function pruneRevisions(
  context: ActorContext,
  set: StatefulSet,
  { all, current, update }: Revisions,
  ofPods: readonly (string | undefined)[],
): Promise<void> {
  const inUse = new Set([current.metadata.name, update.metadata.name, ...ofPods])
  const history = all.filter(({ metadata }) => !inUse.has(metadata.name)).reverse()
  for (const revision of history.slice(set.spec?.revisionHistoryLimit ?? 10))
    await context.client.delete(ControllerRevision, revision)
}
