/** A standard Kubernetes condition. */
export interface Condition {
  type: string
  status: 'True' | 'False' | 'Unknown'
  reason: string
  message: string
  lastTransitionTime: string
  observedGeneration?: number
}

/** A condition as a controller states it. The runtime fills in the time and the generation. */
export interface ConditionInput {
  type: string
  status: Condition['status']
  /** Default: the type. */
  reason?: string
  message?: string
}

/** Where an object stands, by kstatus rules. */
export interface Standing {
  state: 'Ready' | 'Reconciling' | 'Stalled'
  reason: string
  message: string
}

/** The status fields that the runtime keeps in each resource. */
export interface RuntimeStatus {
  /** The generation that the conditions describe, or -1 before the first reconcile. */
  observedGeneration?: number
  conditions?: Condition[]
  /** Attempts spent since the last progress. */
  retryCount?: number
  lastRetryTime?: string
  nextRetryTime?: string
  /** Each child that `ctx.createOnce` has made, as `Kind/name`, and each result of `ctx.runJob`. */
  createdOnce?: string[]
}

/** What the runtime records about one generation of an object: where it stands, and the attempts it has spent. */
export interface RecordedState extends Pick<RuntimeStatus, 'lastRetryTime' | 'nextRetryTime'> {
  standing?: Standing
  retryCount: number
}

export const ready: Readonly<Standing> = Object.freeze({ state: 'Ready', reason: 'Reconciled', message: '' })

export const runtimeConditionTypes: ReadonlySet<string> = new Set(['Ready', 'Reconciling', 'Stalled'])

const longestMessage = 4096

/** `Reconciling` and `Stalled` are present only while they are true. */
export function conditionsFor({ state, reason, message }: Standing): ConditionInput[] {
  const readiness: ConditionInput = {
    type: 'Ready',
    status: state === 'Ready' ? 'True' : 'False',
    reason,
    message,
  }
  return state === 'Ready' ? [readiness] : [readiness, { type: state, status: 'True', reason, message }]
}

const parkedPrefix = 'Waiting for room in pool '

/**
 * The standing of an object that is parked in a pool. Stored objects name their pool in this message alone,
 * so its wording must never change. It has no figures from the refusal, so a repeated refusal writes nothing.
 */
export const parkedIn = (pool: string): Standing => ({
  state: 'Reconciling',
  reason: 'Capacity',
  message: parkedPrefix + pool,
})

/** The pool that an object with this standing is parked in, if it is parked. */
export const poolOf = (standing: Standing | undefined): string | undefined =>
  standing?.reason === 'Capacity' && standing.message.startsWith(parkedPrefix)
    ? standing.message.slice(parkedPrefix.length)
    : undefined

/** The reason of an owner that is Stalled only for as long as its child is. */
export const childStalled = 'ChildStalled'

/** The reason of an owner that is Stalled only for as long as a child that cannot be made again is missing. */
export const childMissing = 'ChildMissing'

const retriedSuffix = ' (this is tried again at least every 5 minutes)'

/** The standing of an object that was denied, and will recover by itself. Only its message tells a reader so. */
export const deniedAndRetried = (reason: string, message: string): Standing => ({
  state: 'Stalled',
  reason,
  message: shorten(message, longestMessage - retriedSuffix.length) + retriedSuffix,
})

export const isRetriedDenial = ({ message }: Standing): boolean => message.endsWith(retriedSuffix)

/** A standing as it would be read back from a stored condition. */
export const normalised = ({ state, reason, message }: Standing): Standing => ({
  state,
  reason: asReason(reason),
  message: shorten(message, longestMessage),
})

/** Completes a condition. Its time moves only when its status does, so an unchanged one needs no write. */
export function stamp(
  input: ConditionInput,
  stored: readonly Condition[],
  generation: number | undefined,
  now: number,
): Condition {
  const before = stored.find(({ type, status }) => type === input.type && status === input.status)
  return {
    type: input.type,
    status: input.status,
    reason: asReason(input.reason ?? input.type),
    message: shorten(input.message ?? '', longestMessage),
    lastTransitionTime: before?.lastTransitionTime ?? new Date(now).toISOString().replace(/\.\d+Z$/, 'Z'),
    observedGeneration: generation,
  }
}

/** A reason must be one identifier, so `no space` becomes `NoSpace`. */
export function asReason(text: string): string {
  if (/^[A-Za-z]\w{0,127}$/.test(text)) return text
  const words = text.match(/[A-Za-z][A-Za-z\d]*/g) ?? ['Unknown']
  return words
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join('')
    .slice(0, 128)
}

/** Cuts text to a number of UTF-8 bytes. The result is what the server would store, broken characters included. */
export function shorten(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text)
  return bytes.length <= maxBytes
    ? bytes.toString()
    : `${bytes.toString('utf8', 0, maxBytes - 6).replace(/\uFFFD$/, '')}…`
}

/**
 * Where an object stands, or `undefined` if no controller has yet seen its present generation.
 *
 * @example
 * if (standingOf(database)?.state !== 'Ready') return { waiting: 'for the database' }
 */
export function standingOf(object: {
  metadata: { generation?: number }
  status?: RuntimeStatus
}): Standing | undefined {
  const { observedGeneration, conditions = [] } = object.status ?? {}
  if (observedGeneration !== object.metadata.generation) return undefined
  for (const state of ['Stalled', 'Reconciling', 'Ready'] as const) {
    const found = conditions.find(({ type, status }) => type === state && status === 'True')
    if (found) return { state, reason: found.reason ?? '', message: found.message ?? '' }
  }
  return undefined
}

/**
 * The names of the children of one kind that `ctx.createOnce` and `ctx.runJob` have made for a resource, including
 * those that are gone. One in another namespace is named `namespace/name`.
 *
 * @example
 * const hasStarted = childrenCreatedOnce(backup, Job).length > 0
 */
export const childrenCreatedOnce = (
  { status }: { status?: RuntimeStatus },
  { kind }: { kind: string },
): string[] =>
  (status?.createdOnce ?? [])
    .filter((entry) => entry.startsWith(`${kind}/`) && !entry.includes('='))
    .map((entry) => entry.slice(kind.length + 1))

/** The state in a status. One that describes an earlier generation counts as no record. */
export function recordedStateIn(
  status: RuntimeStatus | undefined,
  generation: number | undefined,
): RecordedState {
  if (!status || status.observedGeneration !== generation) return { retryCount: 0 }
  const { retryCount = 0, lastRetryTime, nextRetryTime } = status
  return {
    standing: standingOf({ metadata: { generation }, status }),
    retryCount,
    lastRetryTime,
    nextRetryTime,
  }
}
