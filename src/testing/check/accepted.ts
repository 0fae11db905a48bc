// The file of findings that a project has looked at and lives with.
import { readFileSync } from 'node:fs'
import { z } from 'zod'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { decodeText } from '../../kube/text.js'
import { documentsIn } from '../manifests.js'
import { faultNames } from './scenario/faults.js'
import { parsePlan, undisturbed } from './scenario/plan.js'
import type { Finding } from './scenario/types.js'

const entry = z.strictObject({
  cause: z.string().trim(),
  faults: z.array(z.enum([undisturbed, ...faultNames])).optional(),
  reason: z.string().nullish(),
})
type Entry = z.infer<typeof entry>

const faultsIn = (plan: string): Entry['faults'] & {} =>
  plan === undisturbed
    ? [undisturbed]
    : parsePlan(plan, Infinity).flatMap(({ fault }) => (fault === 'timing' ? [] : fault))

export class Accepted {
  constructor(private readonly entries: readonly Entry[] = []) {}

  static read(file: string): Accepted {
    const fix = 'It is a list of entries with a cause, faults and a reason, which --accept-all writes.'
    try {
      const { data, error } = z
        .array(entry)
        .safeParse(documentsIn(decodeText(readFileSync(file))).flatMap((each) => each ?? []))
      if (data) return new Accepted(data)
      const [issue] = error.issues
      const [index = 0, field] = issue?.path ?? []
      throw new Error(`entry ${Number(index) + 1}${field ? `, ${String(field)}` : ''}: ${issue?.message}`)
    } catch (cause) {
      throw new UsageError(`Cannot read the accepted findings in ${file}: ${messageOf(cause)}. ${fix}`, {
        cause,
      })
    }
  }

  /** The same problem after another fault is news. */
  covers({ cause, plan }: Finding): boolean {
    return this.entries.some(
      (each) =>
        each.cause === cause && (each.faults?.some((fault) => faultsIn(plan).includes(fault)) ?? true),
    )
  }

  /** The entries that none of these findings needs. */
  unused(findings: readonly Finding[]): string[] {
    return this.entries
      .map(({ cause }) => cause)
      .filter((cause) => findings.every((each) => each.cause !== cause))
  }

  /** The entries that would accept these findings, to be added to the file as it is. */
  static entriesFor(findings: readonly Finding[]): Entry[] {
    return findings.map(({ cause, plan, otherPlans }) => {
      const faults = [plan, ...otherPlans].flatMap((each) => faultsIn(each).slice(-1))
      return { cause, faults: faults.length > 0 ? [...new Set(faults)] : undefined, reason: '' }
    })
  }
}
