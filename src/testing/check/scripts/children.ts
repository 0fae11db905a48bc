// Children that someone deletes or changes by hand.
import { isFields, isList } from '../../../kube/json.js'
import { resourceName, type Kind, type KubeObject } from '../../../kube/kind.js'
import { Namespace, PersistentVolumeClaim, Secret } from '../../../kube/kinds.js'
import { extract } from '../../../runtime/managed-fields/extract.js'
import { ownerOf } from '../../../runtime/ownership/record.js'
import { isInitial, isMadeOnce } from '../compare/history.js'
import { isBuiltIn } from '../compare/snapshot.js'
import type { Stored } from '../run/environment.js'
import type { Player } from '../run/player.js'
import { targetOf } from '../run/traffic.js'
import {
  disturb,
  expectState,
  NotApplicable,
  script,
  unlessRefused,
  type Known,
  type Script,
} from './script.js'

interface Child extends Stored {
  /** The first after which it exists. */
  step: number
  target: string
}

type Leaf = [steps: string[], value: string | number | boolean]

const mostDrifts = 3
// Nobody expects what was in these to come back.
const holdsData = [Namespace.kind, PersistentVolumeClaim.kind]
// Of a built-in kind, these are the fields that have no default and can be changed.
const changeable = /^(data\..+|spec\.replicas|spec\.selector\.[^.]+|.*\.containers\.\d+\.image)$/

export const childScripts = (known: Known): Script[] =>
  childrenIn(known).flatMap((child) => [
    ...(holdsData.includes(child.kind.kind) ? [] : [deleted(child)]),
    ...driftsOf(known, child).map((leaf) => drifted(child, leaf)),
  ])

function childrenIn({ baseline, run }: Known): Child[] {
  const children = new Map<string, Child>()
  for (const step of [...run.scenario.steps.keys()].slice(0, -1)) {
    const snapshot = baseline.snapshotAfter(step)
    const repairable = snapshot.objects.flatMap((object): Child[] => {
      const { kind, actor } = run.scope.created.get(object.metadata.uid) ?? {}
      const isChild = actor === 'controller' && (ownerOf(object)?.link ?? 'none') !== 'none'
      if (!kind || !isChild || run.scenario.ignored(kind.kind) || object.metadata.deletionTimestamp) return []
      if (isMadeOnce(object, snapshot) || baseline.holdsRandomData(object, snapshot)) return []
      return [
        {
          kind,
          object,
          step,
          target: baseline.mask(targetOf(kind.plural, object.metadata, snapshot.namespace)),
        },
      ]
    })
    for (const child of repairable) {
      const isAmbiguous = repairable.some((other) => other !== child && other.target === child.target)
      if (!isAmbiguous && !children.has(child.target)) children.set(child.target, child)
    }
  }
  return [...children.values()]
}

function driftsOf({ baseline }: Known, { object, step }: Child): Leaf[] {
  const fixed = baseline.fixedPaths(step, object)
  const [creator] =
    object.metadata.managedFields?.filter(
      ({ subresource, manager = '' }) => !subresource && !manager.startsWith('kube-'),
    ) ?? []
  return leavesOf(extract(object, creator?.fieldsV1 ?? {}), [])
    .filter(([steps, value]) => {
      const path = steps.join('.')
      // Whoever creates an object without an apply owns its defaults too.
      const mayBeDefault = creator?.operation !== 'Apply' && path === 'spec.replicas' && value === 1
      const isChangeable = isBuiltIn(object) ? changeable.test(path) : steps[0] === 'spec'
      return (
        isChangeable &&
        !mayBeDefault &&
        fixed.includes(path) &&
        !isInitial(path, object, baseline.snapshotAfter(step))
      )
    })
    .slice(0, mostDrifts)
}

function leavesOf(value: unknown, steps: string[]): Leaf[] {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean')
    return [[steps, value]]
  return isFields(value) || isList(value)
    ? Object.entries(value).flatMap(([step, inner]) => leavesOf(inner, [...steps, step]))
    : []
}

/** Plays the scenario up to the child's step, and finds the child in this run. */
async function reach(player: Player, { kind, step, target }: Child): Promise<KubeObject> {
  await player.playThrough(step)
  const { scope, mask } = player.run
  const found = scope
    .objects()
    .find(
      (each) =>
        resourceName(each.kind) === resourceName(kind) &&
        mask(targetOf(kind.plural, each.object.metadata, scope.namespace)) === target,
    )
  if (!found) throw new NotApplicable()
  return found.object
}

const deleted = (child: Child): Script =>
  script({ fault: 'delete-child', step: child.step, target: child.target }, async (player) => {
    const object = await reach(player, child)
    disturb(player, `${child.target} is deleted by hand`)
    await unlessRefused(player.run.view.client.delete(child.kind, object))
    await expectState(player, child.step)
  })

function drifted(child: Child, [steps, value]: Leaf): Script {
  const target = `${child.target}/${steps.join('.')}`
  const path = steps.map((step) => `/${step.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')
  return script({ fault: 'drift', step: child.step, target }, async (player) => {
    const object = await reach(player, child)
    disturb(player, `${target} is changed by hand`)
    await unlessRefused(
      player.run.view.client.patch(child.kind, object, [
        { op: 'replace', path, value: changed(child.kind, value) },
      ]),
    )
    await expectState(player, child.step)
  })
}

function changed({ kind }: Kind, value: Leaf[1]): Leaf[1] {
  if (typeof value === 'string') return kind === Secret.kind ? btoa('changed') : `${value}x`
  return typeof value === 'number' ? value + 1 : !value
}
