import { UsageError } from '../../../base/usage-error.js'
import { faultEntries, faultNames, type FaultName } from './faults.js'
import { fakesKind } from './ignore.js'

/** One write by the controller, or one call to a fake. */
export interface Write {
  /** Such as `configmaps/hello`, `greetings/hello/status` or `fakes.storage.create`. */
  target: string
  /** For a call, whether the method returns a promise. */
  call?: 'sync' | 'async'
  args?: unknown[]
  /** Whether a quota could refuse it. */
  countsAgainstQuota: boolean
  /** The API server responded with 409. That depends on timing, so plans do not count such a write. */
  conflicted?: boolean
  /** The API server responded with 201, or with 422. */
  isCreation?: boolean
  isInvalid?: boolean
  /** It was sent after the run had been disturbed. */
  followsFault?: boolean
}

/** Whether a fault can hold it up. */
export const canWait = ({ call }: Write): boolean => call !== 'sync'

/** One fault, and where to inject it. */
export interface PlannedFault {
  fault: FaultName | 'timing'
  /** 0 is the first apply, and the last is the deletion. */
  step: number
  /** What is written, watched, deleted or changed. It is empty if the fault needs no target. */
  target: string
  /** Which write to the target within the step, from 1. For a timing, its seed. */
  nth: number
}

/** The faults of one run: none, one, a pair or a schedule. At most one of them is a script. */
export type Plan = readonly PlannedFault[]

export const isScripted = ({ fault }: PlannedFault): boolean => faultEntries[fault].at === 'script'

/** It waits for its place in the run. */
export const isInjected = ({ fault }: PlannedFault): boolean =>
  !['script', 'run'].includes(faultEntries[fault].at)

export const isSimulated = ({ fault }: PlannedFault): boolean => faultEntries[fault].isSimulated === true

// The lowest bits of a timing say which of these it may have, so that a replay does not depend on the chosen faults.
const lateFaults: readonly FaultName[] = ['lagging-watch', 'late-kubernetes']

export const lateFaultsIn = (timing: number): FaultName[] =>
  lateFaults.filter((_, bit) => timing & (1 << bit))

export const timingWith = (number: number, faults: readonly FaultName[]): PlannedFault =>
  timingOf(lateFaults.reduceRight((bits, fault) => 2 * bits + Number(faults.includes(fault)), number))

export const timingOf = (seed: number): PlannedFault => ({ fault: 'timing', step: 0, target: '', nth: seed })

/** The faults whose scripts update objects. */
export const updateFaults: readonly FaultName[] = ['edited', 'changed-input', 'late']

/** The steps of a script that edits objects. Its plans count these, and not the scenario's. */
export const updateSteps = ['apply', 'update', 'update back', 'update again', 'delete'] as const

/** The numbers of the three updates among those steps. */
export const updateStep = { there: 1, back: 2, again: 3 } as const

/** The name of the run with no fault. */
export const undisturbed = 'undisturbed'

/** Such as `crash-after:0:configmaps/hello:1`. Several faults are joined with `+`. */
export const nameOfPlan = (plan: Plan): string =>
  plan
    .map(({ fault, step, target, nth }) =>
      fault === 'timing' ? `${fault}:${nth}` : [fault, step, ...(target ? [target, nth] : [])].join(':'),
    )
    .join('+') || undisturbed

export function parsePlan(name: string, steps: number): Plan {
  if (name === undisturbed) return []
  const isOfUpdate = updateFaults.some((fault) => `+${name}`.includes(`+${fault}:`))
  const plan = name.split(/\+(?=[a-z-]+:\d)/).map((part) => {
    const [, word, step, target = '', nth = '1'] = /^([a-z-]+):(\d+)(?::(.+):([1-9]\d*))?$/.exec(part) ?? []
    if (word === 'timing' && !target) return timingOf(Number(step))
    const fault = faultNames.find((known) => known === word)
    if (!fault || Number(step) >= (isOfUpdate ? updateSteps.length : steps)) throw unknownPlan(name)
    const { at } = faultEntries[fault]
    if (at !== 'script' && (at === 'rest') !== (target === '')) throw unknownPlan(name)
    return { fault, step: Number(step), target, nth: Number(nth) }
  })
  if (plan.filter(isScripted).length > 1) throw unknownPlan(name)
  return plan
}

export const unknownPlan = (name: string): UsageError =>
  new UsageError(
    `"${name}" is not a plan for this scenario. Copy one from a report, such as crash-after:0:configmaps/hello:1.`,
  )

export const describePlan = (plan: Plan, steps: readonly { name: string }[]): string =>
  plan
    .map(({ fault, step, target, nth }) => {
      const action = faultEntries[fault].describe(
        target,
        `${target.startsWith(`${fakesKind}.`) ? 'call' : 'write'} ${nth} to ${target}`,
        nth,
      )
      return fault === 'timing' ? action : `${action}, in step "${steps[step]?.name}"`
    })
    .join('. ') || 'That is so even with no fault'

/** Each of a step's writes, with its number among those to the same target. */
export const numbered = (writes: readonly Write[]): (Write & { nth: number })[] =>
  writes.map((write, index) => ({
    ...write,
    nth: writes.slice(0, index + 1).filter(({ target }) => target === write.target).length,
  }))
