import { resourceName } from '../../../kube/kind.js'
import type { Settle } from '../run/backend.js'
import type { Stored } from '../run/environment.js'
import { isNamespace } from '../run/run-scope.js'
import type { Run } from '../run/run.js'
import { targetOf } from '../run/traffic.js'

/** The kinds that a program reconciles, and whose objects the deletion step deletes. It cannot be asked for them. */
export class Owners {
  #resources = new Set<string>()
  #learningFrom: Run | undefined

  includes({ kind }: Stored): boolean {
    if (this.#learningFrom?.deleting) {
      this.#resources = resourcesOf(ownersIn(this.#learningFrom))
      this.#learningFrom = undefined
    }
    return this.#resources.has(resourceName(kind))
  }

  /**
   * Learns them from an undisturbed run, which must settle with the function that this returns. A program may act for
   * an object that it leaves no mark on. So if something is left that goes once the inputs go, those are owners too.
   */
  learnFrom(run: Run, settle: Settle): Settle {
    this.#learningFrom = run
    return async (options) => {
      const snapshot = await settle(options)
      const isLeak =
        run.deleting &&
        options.countProblems?.(snapshot) &&
        snapshot.mustBeDeleted.every(({ metadata }) => !metadata.deletionTimestamp)
      const inputs = isLeak ? readIn(run).filter((each) => !isNamespace(each) && !this.includes(each)) : []
      if (inputs.length === 0) return snapshot
      this.#resources = new Set([...this.#resources, ...resourcesOf(inputs)])
      run.note('check: the inputs are deleted too, in case what is left belongs to those')
      await run.deleteObjects()
      return settle(options)
    }
  }
}

const resourcesOf = (objects: Stored[]): Set<string> => new Set(objects.map(({ kind }) => resourceName(kind)))

const appliedIn = ({ scope }: Run): Stored[] =>
  [...scope.created.values()].filter(({ actor }) => actor === 'scenario')

const readIn = (run: Run): Stored[] =>
  appliedIn(run).filter(({ kind }) => run.traffic.read.has(resourceName(kind)))

/** A Namespace would take a leak with it, so it counts only if it has a child or the program acts on nothing else. */
function ownersIn(run: Run): Stored[] {
  const { scope, traffic } = run
  const written = traffic.writesByStep.flat().map(({ target }) => `${target}/`)
  const parents = [...scope.created.values()]
    .filter(({ actor }) => actor === 'controller')
    .flatMap(({ object }) => object.metadata.ownerReferences ?? [])
  const isParent = ({ object }: Stored) => parents.some(({ uid }) => uid === object.metadata.uid)
  const isWritten = ({ kind, object }: Stored) =>
    written.some((each) => each.startsWith(`${targetOf(kind.plural, object.metadata, scope.namespace)}/`))
  const candidates = [
    appliedIn(run).filter((each) => isParent(each) || (isWritten(each) && !isNamespace(each))),
    readIn(run).filter((each) => !isNamespace(each)),
    readIn(run),
  ]
  return candidates.find(({ length }) => length > 0) ?? []
}
