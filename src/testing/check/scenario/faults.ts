interface FaultEntry {
  /**
   * A fault is injected at a write, only at one of an update, into a watch, or when a step has settled. A script plays
   * a variation of the scenario instead, and a timing holds for the whole run.
   */
  at: 'write' | 'update' | 'watch' | 'rest' | 'script' | 'run'
  /** A real server cannot have it. */
  isSimulated?: boolean
  describe(target: string, write: string, nth: number): string
}

const fault = (at: FaultEntry['at'], describe: FaultEntry['describe']): FaultEntry => ({ at, describe })
const simulated = (at: FaultEntry['at'], describe: FaultEntry['describe']): FaultEntry => ({
  ...fault(at, describe),
  isSimulated: true,
})

const fromStart = (nth: number): string => (nth === 2 ? ' from the start' : '')

// Findings are listed in this order.
const entries = {
  restart: fault('rest', () => 'Restart the controller once everything has settled'),
  'crash-after': fault('write', (_, write) => `Crash once ${write} has landed`),
  'crash-before': fault('write', (_, write) => `Crash just before ${write}`),
  'lost-reply': fault('write', (_, write) => `Lose the reply to ${write}`),
  delete: fault('write', (_, write) => `Delete the objects just before ${write}`),
  'crash-and-delete': fault(
    'write',
    (_, write) => `Crash just before ${write}, and delete the objects before the restart`,
  ),
  'lagging-watch': fault('watch', (kind) => `Hold back the events of ${kind} until the controller is idle`),
  'expired-watch': fault('watch', (kind) => `Drop the events of ${kind}, and then expire the watch`),
  conflict: fault('write', (_, write) => `Fail ${write} with 409 Conflict`),
  unavailable: fault('write', (_, write) => `Fail ${write} with 503 Service Unavailable`),
  quota: fault('write', (_, write) => `Refuse ${write} for a full quota`),
  'delete-while-down': fault(
    'rest',
    () => 'Crash once everything has settled, and delete the objects before the restart',
  ),
  'delete-child': fault('script', (child) => `Delete ${child} by hand`),
  drift: fault('script', (field) => `Change ${field} by hand`),
  annotate: fault('script', (child) => `Let someone else add to ${child}`),
  'delete-finished': fault('script', (job) => `Delete ${job}, which has finished`),
  'delete-outside': fault('script', (_, call) => `Let someone else make ${call} of the cleanup`),
  'drift-outside': fault(
    'script',
    (field) => `Let someone else make the calls that an edit of ${field} leads to`,
  ),
  'outside-outage': simulated('script', () => 'Fail every call to a fake for twelve minutes'),
  stranger: fault('script', (child) => `Let someone else make or set ${child} first`),
  late: fault('script', (object) => `Create ${object} after everything else has settled`),
  gone: fault('script', (input) => `Delete ${input} for a while`),
  neighbour: fault(
    'script',
    (owner, _, nth) =>
      `Create a second object ${['beside', 'much like', 'in another namespace than'][nth - 1]} ${owner}, and then delete it`,
  ),
  order: fault('script', () => 'Create the objects one at a time, in reverse order'),
  edited: fault('script', (field) => `Start with another value in ${field}, and edit it to yours and back`),
  'changed-input': fault(
    'script',
    (field) => `Start with another value in ${field}, and change it to yours and back`,
  ),
  revert: fault('update', (_, write) => `Take that back just before ${write}`),
  fresh: fault('script', () => 'Create the objects with their final specs, and expect what the edits led to'),
  'bad-edit': fault(
    'script',
    (field, _, nth) => `Give ${field} a bad value${fromStart(nth)}, and then revert that`,
  ),
  'bad-image': fault(
    'script',
    (field, _, nth) =>
      `Let ${field} name an image that cannot be pulled${fromStart(nth)}, and then revert that`,
  ),
  'mid-edit': fault('script', (_, write) => `Start with another spec, and change it just before ${write}`),
  'edit-meanwhile': fault(
    'script',
    (trouble) => `Start with another spec, and edit it during a change to ${trouble}`,
  ),
  'failing-pod': fault('script', (pod) => `Turn ${pod} unready for a while`),
  'lost-pod': fault('script', (pod) => `Evict ${pod}`),
  'failing-job': simulated('script', (_, __, nth) =>
    nth === 1 ? 'Let each Job fail' : 'Delete each Job while it runs',
  ),
  'still-ready': simulated(
    'script',
    () => 'Turn every pod unready for good, and see whether the status says so',
  ),
  'delete-foreground': fault('script', () => 'Delete the objects, and let their children go first'),
  'delete-input-first': fault('script', (input) => `Delete ${input}, and then the objects that need it`),
  'delete-failing': fault(
    'script',
    (what, _, nth) => `Delete the objects while ${what} is missing or bad${fromStart(nth)}`,
  ),
  'edit-and-delete': fault('script', (field) => `Edit ${field}, and then delete the objects`),
  recreate: fault(
    'script',
    (owner, _, nth) => `Delete ${owner}, and create it again at once${nth === 2 ? ' with another spec' : ''}`,
  ),
  'stale-view': fault('script', () => 'Restart the controller with a view from the end of the step before'),
  'stale-recreate': fault(
    'script',
    (owner) => `Delete ${owner}, create it again, and restart the controller with a view from its deletion`,
  ),
  'clock-jump': fault('script', () => 'Let years pass, and see whether a restart still finds work to do'),
  unnoticed: fault(
    'script',
    (what) => `Let ${what} fail for good, and see whether only a restart notices that`,
  ),
  'time-passes': simulated('script', () => 'Restart the controller, and let time pass until nothing changes'),
  'hand-over': simulated('write', (_, write) => `Shut the controller down gracefully at ${write}`),
  'frozen-leader': simulated('write', (_, write) => `Freeze the controller once it has sent ${write}`),
  'slow-write': simulated('write', (_, write) => `Delay ${write} on its way to the server`),
  'slow-reply': simulated('write', (_, write) => `Delay the reply to ${write}`),
  'rival-write': simulated('write', (_, write) => `Let a rival change the object just before ${write}`),
  'failed-read': simulated('write', (_, write) => `Fail the first read after ${write}`),
  outage: simulated('write', (_, write) => `Take the API server away for a while, once ${write} has landed`),
  'silent-watch': simulated('write', (_, write) => `Let the watches die silently at ${write}`),
  'late-kubernetes': simulated('write', (_, write) => `Stop Kubernetes' controllers for a while at ${write}`),
  'unready-pod': simulated('write', (_, write) => `Turn a pod unready for a while at ${write}`),
  'evicted-pod': simulated('write', (_, write) => `Evict a pod at ${write}`),
}
const timing = simulated('run', () => 'Take the delays of requests, events and Kubernetes from a seed')

/** A way in which the check disturbs a run. */
export type FaultName = keyof typeof entries

export const faultEntries: Readonly<Record<FaultName | 'timing', FaultEntry>> = { ...entries, timing }

export const faultNames = Object.keys(entries) as FaultName[]

export const deletesObjects = (name: FaultName | 'timing'): boolean =>
  ['delete', 'crash-and-delete', 'delete-while-down'].includes(name)
