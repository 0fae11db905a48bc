import { keyOf, type KubeObject } from '../../kube/kind.js'
import type { Event } from '../../kube/kinds.js'
import { isDenialMessage } from '../../failure/classify-api-error.js'
import { formatDuration } from '../../base/duration.js'
import { printable } from '../../observe/log-format.js'
import {
  childMissing,
  childStalled,
  isRetriedDenial,
  poolOf,
  standingOf,
  type Standing,
} from '../../resource/conditions.js'
import { describeDescendant } from './children.js'
import type { ObjectFacts } from './gather.js'
import { describeOutside } from './outside.js'
import { describeShard } from './shard.js'
import { statusOf } from '../../runtime/managed-fields/owned-status.js'

type Fact = [label: string, lines: (string | undefined)[]]

const mostEvents = 10

/** What `evenkeel why` prints. */
export function explanationOf(findings: ObjectFacts, now: number): string {
  const { object, descendants, omitted, events, quota, shards, unreadable } = findings
  const { metadata } = object
  const status = statusOf(object)
  const when = (time: string): string => {
    const ms = Date.parse(time) - now
    return ms > 0 ? `in ${formatDuration(ms)}` : `${formatDuration(-ms)} ago`
  }
  const { headline, facts } = summaryOn(object, when)
  const others = (status.conditions ?? []).filter(
    ({ type }) => !standingOf({ metadata, status }) || !['Ready', 'Reconciling', 'Stalled'].includes(type),
  )
  const usage = Object.entries(quota?.status?.hard ?? {}).map(
    ([name, limit]) => `${name}: ${quota?.status?.used?.[name] ?? '?'} used of ${limit}`,
  )
  const shown = descendants.map(describeDescendant)
  const more = omitted > 0 ? `… and ${omitted} more` : undefined
  const recent = events.toSorted((a, b) => Date.parse(timeOf(a)) - Date.parse(timeOf(b))).slice(-mostEvents)
  const all: Fact[] = [
    ...facts,
    ['Quota', usage],
    ['Outside', describeOutside(object, when)],
    ['Shard', shards.map((shard) => describeShard(shard, when))],
    ['Conditions', others.map((each) => sentence(`${each.type}=${each.status}`, each.reason, each.message))],
    [metadata.deletionTimestamp ? 'Held by' : 'Finalizers', metadata.finalizers ?? ['none']],
    ['Children', shown.length > 0 ? [...shown, more] : ['none']],
    [
      'Events',
      recent.length > 0
        ? recent.map((event) => `${when(timeOf(event))}  ${describeEvent(event)}`)
        : [unreadable.includes('events') ? 'you may not list them' : 'none'],
    ],
    [
      'Not read',
      [
        unreadable.length > 0
          ? `${unreadable.length} kinds that you may not list, such as ${unreadable[0]}`
          : undefined,
      ],
    ],
  ]
  const table = all.flatMap(([label, lines]) =>
    lines.filter((line) => line).map((line, index) => `  ${(index === 0 ? label : '').padEnd(12)}${line}`),
  )
  return [`${object.kind} ${keyOf(metadata)} ${headline}`, '', ...table].map(printable).join('\n')
}

function summaryOn(object: KubeObject, when: (time: string) => string): { headline: string; facts: Fact[] } {
  const { metadata } = object
  const status = statusOf(object)
  const { retryCount = 0, lastRetryTime, nextRetryTime, observedGeneration } = status
  const standing = standingOf({ metadata, status })
  const deleting =
    metadata.deletionTimestamp && `is being deleted (asked ${when(metadata.deletionTimestamp)})`
  const summary = (headline: string, ...facts: Fact[]) => ({
    headline: deleting ? `${deleting}, and ${headline}` : headline,
    facts,
  })
  const attempts: Fact = [
    'Attempts',
    [`${retryCount} spent${lastRetryTime ? `, the last ${when(lastRetryTime)}` : ''}`],
  ]
  const next = (otherwise: string): Fact => {
    if (!nextRetryTime) return ['Next try', [otherwise]]
    const overdue = when(nextRetryTime).endsWith('ago')
      ? '; if this stays so, check that its controller runs'
      : ''
    return ['Next try', [`${when(nextRetryTime)}, at ${nextRetryTime}${overdue}`]]
  }

  const pause = status.conditions?.find(
    ({ type, reason }) => type === 'Paused' && reason.startsWith('PausedBy'),
  )
  if (pause && !deleting) return summary('is paused.', ['Next try', ['when the pause ends']])
  if (!standing) {
    if (deleting) return summary('waits for its finalizers to be removed.')
    if (observedGeneration === undefined || observedGeneration === metadata.generation)
      return summary('has no status kept by Evenkeel. Its failures, if any, are Warning Events.')
    const advice =
      'Check that its controller runs, selects it and may write its status. Outages show only in its log.'
    const seen = observedGeneration < 0 ? 'yet' : `since its edit (generation ${metadata.generation})`
    return summary(`has not been reconciled ${seen}.`, ['To do', [advice]])
  }
  const { state, reason, message } = standing
  const why: Fact = ['Reason', [sentence(reason, message)]]
  if (state === 'Ready') return summary('is Ready.')
  if (reason === childStalled)
    return summary(
      'is Stalled, because a child is.',
      why,
      attempts,
      next('when the child recovers, or the spec changes'),
    )
  if (state === 'Stalled') {
    // Work that has run to its end, as a Job does, is not started again by an edit.
    if ('completionTime' in status || 'finishedAt' in status)
      return summary('has finished without success.', why, attempts, [
        'Next try',
        ['none; fix the cause, then delete the object and create it again'],
      ])
    const errorClass = reason === 'RetriesExhausted' ? 'Retriable, with no attempt left' : 'Terminal'
    const restart: Fact = nextRetryTime ? next('') : ['Next try', whatRestarts(standing)]
    return summary('is Stalled, and needs a person.', why, ['Class', [errorClass]], attempts, restart)
  }
  if (reason === 'Capacity') {
    const pool: Fact = ['Waits for', [`room in pool ${poolOf(standing) ?? message}`]]
    return summary(
      'is parked until there is room.',
      ['Class', ['Capacity']],
      pool,
      attempts,
      next('when room appears'),
    )
  }
  if (reason === 'Retriable')
    return summary(
      'has failed, and will be retried.',
      ['Last error', [message]],
      ['Class', ['Retriable']],
      attempts,
      next('soon'),
    )
  if (reason === 'Transient')
    return summary(
      'keeps meeting an error that should pass, and spends no attempt on it.',
      ['Last error', [message]],
      ['Class', ['Transient']],
      attempts,
      next('after a backoff'),
    )
  return summary(
    'is healthy, and waiting.',
    why,
    attempts,
    next('when something that it depends on changes, or when it asked'),
  )
}

/** Status does not name the controller's retry policy, but it sometimes shows which one that is. */
function whatRestarts(standing: Standing): string[] {
  if (isRetriedDenial(standing)) return ['within 5 minutes; fix the cause, and it recovers with no edit']
  if (standing.reason === childMissing) return ['when the child is restored, or the annotation above is set']
  const edit = 'none is planned; fix the cause, then edit the spec, or delete the object and create it again'
  const bounded =
    standing.reason === 'RetriesExhausted' ||
    (standing.reason === 'Terminal' && isDenialMessage(standing.message))
  return bounded
    ? [edit, 'its retry policy is bounded, so a new label or a restart of the controller does nothing']
    : [
        edit,
        'unless its retry policy is bounded, a change to anything that it read, or a new label, works too',
      ]
}

function describeEvent({ type, reason, note, series, deprecatedCount }: Event): string {
  const count = series?.count ?? deprecatedCount ?? 1
  return `${type} ${sentence(reason, note)}${count > 1 ? ` (${count} times)` : ''}`
}

const timeOf = (event: Event): string =>
  event.series?.lastObservedTime ?? event.deprecatedLastTimestamp ?? event.metadata.creationTimestamp

const sentence = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(': ')
