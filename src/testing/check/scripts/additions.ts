// What someone else adds to an object that the controller writes must stay.
import { valueAt } from '../../../kube/json.js'
import { isOfKind, type KubeObject } from '../../../kube/kind.js'
import { ConfigMap, HorizontalPodAutoscaler, Secret } from '../../../kube/kinds.js'
import { secondTime } from '../../../kube/time.js'
import { leavesOf } from '../compare/set-fields.js'
import { labelOf, objectIn, type Snapshot } from '../compare/snapshot.js'
import { failOn, problem } from '../scenario/problem.js'
import { reach, repairableIn, type Child } from './children.js'
import { expectState } from './expect.js'
import { firstOfEachKind, pause, rest, script, unlessRefused, type Known, type Script } from './script.js'

const rolledKinds = ['Deployment', 'StatefulSet', 'DaemonSet']
const theirKey = 'someone-else'

export function additionScripts(known: Known): Script[] {
  const { baseline, given } = known
  const written = baseline.writesByStep[0]?.map(({ target }) => target) ?? []
  const shared = given.flatMap(({ role, kind, target, uid }): Child[] => {
    const object = objectIn(baseline.snapshotAfter(0), uid)
    return object && role === 'input' && written.includes(target) ? [{ kind, target, object, step: 0 }] : []
  })
  return [
    ...firstOfEachKind(repairableIn(known)).map((child) => annotated(known, child)),
    // All of a child's data may be the controller's, but an input's is not.
    ...firstOfEachKind(shared).map((input) =>
      annotated(known, input, [ConfigMap.kind, Secret.kind].includes(input.kind.kind)),
    ),
  ]
}

/** Other tools label and annotate a child, `kubectl rollout restart` annotates its pods, and an autoscaler scales it. */
const annotated = (known: Known, child: Child, hasData = false): Script =>
  script({ fault: 'annotate', step: child.step, target: child.target }, async (player) => {
    const { run } = player
    const object = await reach(player, child)
    const before = await run.snapshot()
    const restarted = { 'kubectl.kubernetes.io/restartedAt': secondTime(run.environment.clock.now()) }
    const theirs = { 'example.com/noted-by': 'someone-else' }
    const replicas = mostReplicasOf(object, before)
    const patch = {
      metadata: { labels: theirs, annotations: theirs },
      ...(hasData && { data: { [theirKey]: btoa('someone-else') } }),
      ...(rolledKinds.includes(child.kind.kind) && {
        spec: { replicas, template: { metadata: { annotations: restarted } } },
      }),
    }
    run.noteFault(`someone else adds to ${child.target}`)
    await unlessRefused(run.view.client.patch(child.kind, object, patch))
    await pause(player)
    run.crash()
    const snapshot = await rest(player, known)
    const now = objectIn(snapshot, object.metadata.uid)
    const label = labelOf(object.kind, object.metadata, snapshot.namespace)
    failOn(
      leavesOf(patch)
        .filter(
          ([steps, value]) =>
            valueAt(now, steps) !== value && !run.scenario.ignored(object.kind, steps.join('.')),
        )
        .map(([steps]) =>
          problem('different-state', `${label}: ${steps.join('.')} is undone, and was someone else's`),
        ),
    )
    const unset = { 'example.com/noted-by': null }
    const undo = {
      metadata: { labels: unset },
      ...(hasData && { data: { [theirKey]: null } }),
      ...(replicas && { spec: { replicas: valueAt(object, ['spec', 'replicas']) } }),
    }
    await unlessRefused(run.view.client.patch(child.kind, object, undo))
    await expectState(player, known, { step: child.step, before })
  })

/** How far an autoscaler may scale the workload, if it has one. */
const mostReplicasOf = ({ kind, metadata }: KubeObject, { objects }: Snapshot): number | undefined =>
  objects
    .filter((object) => isOfKind(HorizontalPodAutoscaler, object))
    .find(({ spec }) => spec?.scaleTargetRef.kind === kind && spec.scaleTargetRef.name === metadata.name)
    ?.spec?.maxReplicas
