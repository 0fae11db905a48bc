import type { RunResult } from './run/run-scenario.js'

/** If two simulations with one seed differ, says where, and what the likely cause is. */
export function whyNotRepeatable(first: RunResult, again: RunResult): string | undefined {
  const [one, other] = [first.run, again.run]
  if (one.environment.trace?.() === other.environment.trace?.()) return undefined
  const at = one.timeline.findIndex((line, index) => line !== other.timeline[index])
  const how =
    at < 0
      ? 'they wrote other values'
      : `one has "${one.timeline[at]?.trim()}" where the other has "${other.timeline[at]?.trim() ?? 'ended'}"`
  const cause = one.environment.hasWaitedForIo?.()
    ? 'The code awaits real I/O, such as files, which ends in any order.'
    : 'The likely cause is a variable that outlives a run: in a package, on globalThis, or in your test outside "setup".'
  return `Two runs with one seed differ, so a replay may too: ${how}. ${cause}`
}
