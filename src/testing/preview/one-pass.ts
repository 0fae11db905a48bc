import { keyOf, type KubeObject } from '../../kube/kind.js'
import type { Server, World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { normalised, type Standing } from '../../resource/conditions.js'
import type { Pass } from '../../runtime/controller/pass.js'
import type { Controller } from '../../runtime/define/controller-types.js'
import { managerIn } from '../../runtime/manager/manager.js'
import type { Outcome } from '../../runtime/reconcile/outcome.js'
import type { Reconciliation } from '../../runtime/reconcile/reconciliation.js'

export interface PassOptions {
  /** Its `send` decides what becomes of a write. */
  world: World
  server: Server
  log: Logger
  namespaces?: readonly string[]
  dryRun?: boolean
  /** The names of all of the program's controllers. Default: this one's. */
  controllers?: readonly string[]
  isChosen: (object: KubeObject) => boolean
}

/** How a reconcile that nothing follows has ended. */
export interface SingleReconcile {
  /** As it was before. */
  object: KubeObject
  standing: Standing | undefined
  error: string | undefined
  /** The child at which `ctx.ready` ended it. */
  stoppedAt: string | undefined
  awaitsRollout: boolean | undefined
}

/** Runs a manager until it has reconciled each chosen object once. The results come oldest first. */
export async function onePass(controller: Controller, options: PassOptions): Promise<SingleReconcile[]> {
  const { world, server, log, namespaces, dryRun, isChosen, controllers = [controller.name] } = options
  const chosen = new Map<string, KubeObject>()
  const due = new Set<string>()
  const results = new Map<string, SingleReconcile | undefined>()
  let finish = (): void => {}
  const finished = new Promise<void>((resolve) => (finish = resolve))
  const conclude = (key: string, result?: SingleReconcile): void => {
    if (results.set(key, result).size === chosen.size) finish()
  }
  const pass: Pass = {
    deps: {
      dryRun,
      program: { id: undefined, controllers },
      throttle: false,
      events: { record() {} },
      // A pass reports an outage, and does not wait for its end.
      pause: { active: false, outages: 0, ended: () => Promise.resolve() },
    },
    choose(objects) {
      for (const object of objects.filter(isChosen)) chosen.set(keyOf(object.metadata), object)
      for (const key of chosen.keys()) due.add(key)
      if (chosen.size === 0) finish()
      return [...chosen.values()]
    },
    admit(request, object) {
      if (!due.delete(request.key)) return undefined
      // A wait that status records does not hold here.
      if (object && isChosen(object)) return { ...request, timer: 'ended' }
      // It has been deleted since the start.
      return void conclude(request.key)
    },
    ended(run, outcome) {
      const object = chosen.get(run.request.key)
      conclude(run.request.key, object && resultOf(object, run, outcome))
    },
  }
  // The connection is the caller's to close.
  const { url, namespace } = server
  const manager = managerIn(world, { url, namespace }, { controllers: [controller], namespaces, log }, pass)
  try {
    await manager.start()
    await Promise.race([finished, manager.stopped])
  } finally {
    await manager.abort()
  }
  return [...chosen.keys()].flatMap((key) => results.get(key) ?? [])
}

function resultOf(object: KubeObject, run: Reconciliation, outcome: Outcome): SingleReconcile {
  const { state, error, stoppedAt, awaitsRollout } = outcome
  const result = { object, stoppedAt, awaitsRollout, error: error?.message }
  if (state) return { ...result, standing: normalised(state.standing) }
  // A manager that went on would record this error only if it kept coming.
  if (error?.class === 'Transient')
    return { ...result, standing: { state: 'Reconciling', reason: 'Transient', message: error.message } }
  const { current } = run.reconciled
  return { ...result, standing: current && run.deps.status.read(current).standing }
}
