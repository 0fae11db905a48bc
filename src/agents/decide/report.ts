import { z } from 'zod'
import { artifact, runnerStatus, type Verdict } from '../resources/run-status.js'
import { endedByItself, reportIsInLog, reportPrefix } from './supervisor.js'

/** What an agent's program has said of its work, cut to fit in a status. */
export interface Report extends Pick<Verdict, 'artifacts' | 'outputs'> {
  runner: NonNullable<Verdict['runner']>
  /** Why the work cannot be taken as done, whatever the report's status is. */
  defect?: { reason: string; message: string }
}

/** The kubelet keeps the last 4,096 bytes, which may be a few less once it has dropped half a character. */
const cutByKubelet = 4090
const longestError = 4000
/** Stands where text is missing. */
const cutMark = ' … [cut] … '
/** Next to a cut there may be part of a secret, too short for a mask to know. */
const nearCut = 200
const largestArtifacts = 32 * 1024
const largestOutputs = 4096

const synonyms = new Map([
  ['failure', 'failed'],
  ['error', 'failed'],
  ['canceled', 'cancelled'],
])
const usualStatus = (status: string): string => synonyms.get(status) ?? status

// The agent's program writes this report, so a malformed field is dropped and the others are kept.
const { exitCode, error } = runnerStatus.shape
const shape = z.object({
  status: z.string().max(100).trim().optional().catch(undefined),
  exitCode: exitCode.catch(undefined),
  error: error.catch(undefined),
  artifacts: z.array(artifact.optional().catch(undefined)).optional().catch(undefined),
  outputs: z.record(z.string(), z.unknown()).optional().catch(undefined),
})

export const needsLogForReport = (message = ''): boolean =>
  message.replace(endedByItself, '').startsWith(reportIsInLog)

/** Splits a container's log into what the program printed and the report that the supervisor added. */
export function splitLog(log: string): { printed: string; report?: string } {
  const at = log.lastIndexOf(`\n${reportPrefix}`)
  if (at < 0) return { printed: log }
  const [report = '', ...later] = log.slice(at + 1 + reportPrefix.length).split('\n')
  return { printed: log.slice(0, at) + later.join('\n'), report }
}

/** Reads the report from the container's termination message, or from its log if the message says so. */
export function readReport(message = '', log = '', mask: (text: string) => string = String): Report {
  const isLong = needsLogForReport(message)
  const inMessage = message.replace(endedByItself, '').replace(reportIsInLog, '')
  const text = ((isLong && splitLog(log).report) || inMessage).trim()
  const parsed = parse(text)
  if (!parsed) {
    if (isLong) return cutShort(text, mask(text).slice(0, -nearCut) + cutMark, 'Keep it under 1 MiB.')
    if (Buffer.byteLength(message) >= cutByKubelet)
      return cutShort(
        text,
        cutMark + mask(text).slice(nearCut),
        "Keep it under 4 KiB, or under 1 MiB with the AgentProvider's spec.shell.",
      )
    return { runner: { status: failureIn(text), error: 'The report is not a JSON object.' } }
  }

  const { artifacts, outputs: given, ...runner } = parsed
  const masked = (text: string | undefined): string | undefined => text && mask(text)
  const outputs =
    given &&
    Object.fromEntries(Object.entries(given).map(([name, value]) => [mask(name), mask(textOf(value))]))
  const entries = artifacts
    ?.filter((entry) => entry !== undefined)
    .slice(0, 50)
    .map(({ name, path, key, url }) => ({
      name: mask(name),
      path: masked(path),
      key: masked(key),
      url: masked(url),
    }))
  const fits = sizeOf(outputs) <= largestOutputs
  const tooLarge = {
    reason: 'OutputsTooLarge',
    message: 'reported over 4 KiB of outputs. Pass large ones as files.',
  }
  return {
    runner: {
      ...runner,
      status: runner.status && statusOf(runner.status, mask),
      error: runner.error && cut(mask(runner.error)),
    },
    artifacts: entries && firstThatFit(entries),
    ...(fits ? { outputs } : { defect: tooLarge }),
  }
}

function parse(text: string): z.output<typeof shape> | undefined {
  try {
    return shape.parse(JSON.parse(text || '{}'))
  } catch {
    return undefined
  }
}

/** A status that decides the verdict is never masked, even if a Secret happens to hold that word. */
function statusOf(text: string, mask: (text: string) => string): string {
  const status = usualStatus(text.toLowerCase())
  return status === 'failed' || status === 'cancelled' ? status : mask(text).toLowerCase()
}

/** What is left of a report may still name a failure. */
function failureIn(text: string): string | undefined {
  const status = /(?<!\\)"status"\s*:\s*"\s*(failed|failure|error|cancell?ed)\s*"/i.exec(text)?.[1]
  return status && usualStatus(status.toLowerCase())
}

/** A report that was cut and names no failure could have lost it. */
const cutShort = (text: string, left: string, fix: string): Report => ({
  runner: { status: failureIn(text), error: cut(`The report was cut. ${fix} What is left: ${left}`) },
  defect: {
    reason: 'ReportTooLong',
    message: `wrote a report that is too long to tell its status. ${fix}`,
  },
})

const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value))

const sizeOf = (value: unknown = {}): number => Buffer.byteLength(JSON.stringify(value))

/** A stack trace may name its error at either end. */
const cut = (text: string): string =>
  text.length <= longestError
    ? text
    : (
        text.slice(0, longestError / 2 - cutMark.length) +
        cutMark +
        text.slice(-longestError / 2)
      ).toWellFormed()

function firstThatFit<T>(entries: T[]): T[] {
  let room = largestArtifacts
  return entries.filter((entry) => (room -= sizeOf(entry)) >= 0)
}
