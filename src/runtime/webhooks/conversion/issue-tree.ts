import type { z } from 'zod'
import type { Path } from './lost-fields.js'

/** The paths of issues, as a tree, so that a lookup does not depend on how many there are. */
export class IssueTree {
  readonly #branches = new Map<PropertyKey, IssueTree>()
  #coversInside = false

  add({ path, code }: z.core.$ZodIssue): void {
    const end = path.reduce<IssueTree>((tree, step) => {
      const branch = tree.#branches.get(step) ?? new IssueTree()
      tree.#branches.set(step, branch)
      return branch
    }, this)
    // A rule across fields may as well be broken by the new edit, which admission should refuse.
    end.#coversInside ||= code !== 'custom'
  }

  /** Whether an issue is at this path, inside it or around it. */
  blames(path: Path, depth = 0): boolean {
    const step = path[depth]
    if (step === undefined || this.#coversInside) return true
    return this.#branches.get(step)?.blames(path, depth + 1) ?? false
  }
}
