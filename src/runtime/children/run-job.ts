import { createHash } from 'node:crypto'
import { isConflict } from '../../failure/classify.js'
import { TerminalError } from '../../failure/errors.js'
import { canonicalJson } from '../../kube/json-text.js'
import { keyOf, sameKind, type Address, type KubeObject } from '../../kube/kind.js'
import { Job } from '../../kube/kinds.js'
import { jobOutcomeOf } from '../../workloads/jobs.js'
import { fitName } from '../../workloads/names.js'
import { cannotStart } from '../../workloads/stuck.js'
import { decode } from '../cache/decode.js'
import type { JobManifest, RunJobOptions } from '../define/context-types.js'
import { appliedAnnotation } from '../ownership/marks.js'
import { isOwnerCurrent, read, readLive, requireCurrentOwner } from '../write/reads.js'
import { addressIn, write } from '../write/write.js'
import { childAddress, isChildOf } from './belonging.js'
import { withoutCopiedMarks } from './copied-marks.js'
import { createOnce } from './create-once.js'
import {
  addEntry,
  entriesOf,
  entryFor,
  failedOfReplacement,
  removeEntries,
  replacedEntry,
} from './creation-record.js'
import { deleteChild } from './delete-child.js'
import type { Asked, ChildScope } from './scope.js'
import { waitsOf } from './waits.js'
import { readPods } from './workload-reads.js'

/**
 * One run, as the owner's record of `createOnce` has it. Its Job is named `<name>-<number>-<hash of the key>`, so the
 * record needs no field of its own, and a Job that was created just before a crash is recognised.
 */
interface Run {
  name: string
  number: number
  keyHash: string
  entry: string
}

/** Stands for the longest number and hash, so that a shortened name is the same for every run. */
const longestSuffix = '-000000-00000000'

const hashOf = (key: unknown): string =>
  createHash('sha256').update(canonicalJson(key)).digest('hex').slice(0, 8)

/** The first is that of a new run. The runtime's annotations on an owner, which a template may copy, must not count. */
function keyHashesOf(manifest: JobManifest, { key }: RunJobOptions): [string, ...string[]] {
  const { spec } = withoutCopiedMarks(manifest)
  const hash = hashOf(key ?? spec ?? {})
  if (key !== undefined || !spec || spec === manifest.spec || spec.template.metadata?.annotations)
    return [hash]
  // Before the owner had any annotation, a copy of them may have been an empty map.
  const template = { ...spec.template, metadata: { ...spec.template.metadata, annotations: {} } }
  return [hash, hashOf({ ...spec, template })]
}

/** For each reconcile, the hash of the key that each name was given. */
const keysGiven = new WeakMap<Asked, Map<string, string>>()

export function runJob(
  scope: ChildScope,
  manifest: JobManifest,
  options: RunJobOptions,
): Promise<KubeObject> {
  if (!scope.deps.config.owns.some(({ kind }) => sameKind(kind, Job)))
    throw new TerminalError("ctx.runJob needs Job in the controller's owns. Add it there.")
  const address = childAddress(scope.reconciled, Job, manifest, true)
  const name = keyOf(address)
  const [keyHash] = keyHashesOf(manifest, options)
  const given = keysGiven.get(scope.asked) ?? new Map<string, string>()
  // Each would be a new key to the other, so they would run in turn for ever.
  if ((given.get(name) ?? keyHash) !== keyHash)
    throw new TerminalError(
      `ctx.runJob was given two different Jobs named ${address.name}. Give each its own name.`,
    )
  keysGiven.set(scope.asked, given.set(name, keyHash))
  // Two calls for one name must agree on the number of the run.
  return scope.turns.take(Job, address, () => runLatest(scope, address, manifest, options))
}

async function runLatest(
  scope: ChildScope,
  address: Address,
  manifest: JobManifest,
  options: RunJobOptions,
): Promise<KubeObject> {
  const { keep = 3 } = options
  if (!Number.isInteger(keep) || keep < 1) throw new TerminalError('keep must be a whole number, 1 or more.')
  const stem = fitName(address.name, { suffix: longestSuffix }).slice(0, -longestSuffix.length)
  const keyHashes = keyHashesOf(manifest, options)
  const runs = (): Run[] => runsIn(scope, { ...address, name: stem })
  const edition = options.key === undefined ? undefined : editionOf(scope, manifest)
  const jobOf = (name: string): Promise<Job> =>
    createOrRecall(scope, { ...address, name }, manifest, edition?.join(' '))

  const last = runs().at(-1)
  let job = last && (await jobOf(last.name))
  const isSameKey = last && keyHashes.includes(last.keyHash)
  if (job && !jobOutcomeOf(job)) {
    if (!isSameKey) return stopIfStuck(scope, job)
    if (edition && isCorrected(job, edition)) return replaceIfStuck(scope, job)
  }
  if (!job || !isSameKey || wasReplaced(scope, job))
    job = await jobOf(`${stem}-${(last?.number ?? 0) + 1}-${keyHashes[0]}`)
  for (const run of runs().slice(0, -keep)) await forget(scope, { ...address, name: run.name }, run)
  return job
}

/** The recorded runs with this name, oldest first. */
function runsIn(scope: ChildScope, { namespace, name: stem }: Address): Run[] {
  const folder = entryFor(scope, Job, { namespace, name: '' })
  return entriesOf(scope)
    .flatMap((entry) => {
      const [, start, number, keyHash = ''] = /^(.*)-(\d+)-([\da-f]{8})$/.exec(entry) ?? []
      if (start !== folder + stem) return []
      return [{ name: entry.slice(folder.length), number: Number(number), keyHash, entry }]
    })
    .sort((a, b) => a.number - b.number)
}

/** The Job of this name, which is created unless it has been before. One that is gone is described from the record. */
async function createOrRecall(
  scope: ChildScope,
  address: Address,
  manifest: JobManifest,
  digest: string | undefined,
): Promise<Job> {
  const named = { ...manifest, metadata: { ...manifest.metadata, ...address } }
  const stored = await createOnce(scope, Job, named, { digest })
  const outcome = (['Complete', 'Failed'] as const).find((each) =>
    entriesOf(scope).includes(entryFor(scope, Job, address, each)),
  )
  const job = stored && decode(Job, stored)
  if (job && !outcome && !failedOfReplacement(scope, job)) return job
  // A Job that is being deleted is not Ready, and a restore from backup drops a Job's status.
  if (job && jobOutcomeOf(job) && !job.metadata.deletionTimestamp) return job

  const [reason, message] = {
    Complete: ['Completed', ''],
    Failed: ['JobFailed', 'failed, and has since been deleted'],
    Deleted: ['JobDeleted', 'deleted before it ended'],
  }[outcome ?? 'Deleted']
  return {
    ...named,
    apiVersion: Job.apiVersion,
    kind: Job.kind,
    metadata: {
      ...named.metadata,
      namespace: address.namespace ?? '',
      uid: '',
      resourceVersion: '',
      creationTimestamp: '',
    },
    status: { conditions: [{ type: outcome ?? 'Failed', status: 'True', reason, message }] },
  }
}

type Edition = [generation: string, specHash: string]

const editionOf = ({ reconciled }: ChildScope, manifest: JobManifest): Edition => [
  String(reconciled.require().metadata.generation),
  keyHashesOf(manifest, {})[0],
]

/** A spec that has a key of its own may differ in each reconcile, so the owner must have been edited too. */
function isCorrected({ metadata }: Job, edition: Edition): boolean {
  const stored = metadata.annotations?.[appliedAnnotation]?.split(' ')
  return stored?.every((part, at) => part !== edition[at]) ?? false
}

const wasReplaced = (scope: ChildScope, job: Job): boolean =>
  job.status?.conditions?.[0]?.reason === 'JobDeleted' && entriesOf(scope).includes(replacedEntry(scope, job))

/** The key stays the same, so only the record can tell this deletion from a person's. */
async function replaceIfStuck(scope: ChildScope, job: Job): Promise<KubeObject> {
  const entry = replacedEntry(scope, job)
  const after = await stopIfStuck(scope, job, () => addEntry(scope, entry))
  if (!after.metadata.deletionTimestamp) await removeEntries(scope, (each) => each === entry)
  return after
}

/** A Job whose pod is refused, or cannot start, never ends. It would keep out the very edit that corrects it. */
async function stopIfStuck(
  scope: ChildScope,
  job: Job,
  beforeDeletion?: () => Promise<void>,
): Promise<KubeObject> {
  if (job.metadata.deletionTimestamp) return job
  const watched = await waitsOf(scope.deps).ask(scope, job, 'stuck', (view) => cannotStart(job, view))
  if (!(watched?.answer ?? cannotStart(job, undefined))) return job
  await requireCurrentOwner(scope)
  // A pod may have started since either cache heard of it.
  const [stored, pods] = [await readLive(scope, Job, addressIn(job)), await readPods(scope, job)]
  const latest = stored?.metadata.uid === job.metadata.uid ? decode(Job, stored) : undefined
  const view = pods && { warningsAbout: () => [], ...watched?.view, pods }
  if (latest?.metadata.deletionTimestamp) return latest
  if (!latest || !isChildOf(scope.reconciled, latest) || !cannotStart(latest, view)) return job
  const { resourceVersion } = latest.metadata
  await beforeDeletion?.()
  const terminating = await write(scope, { kind: Job, address: addressIn(job) }, (attempt) =>
    attempt.delete(latest, { propagation: 'Foreground', resourceVersion }),
  ).catch((error: unknown) => {
    // It may have started just now. Its change reconciles the owner.
    if (!isConflict(error)) throw error
  })
  return terminating ?? job
}

/** The Job goes first, so that a crash cannot leave one that nothing records. */
async function forget(scope: ChildScope, address: Address, { entry }: Run): Promise<void> {
  if (!(await isOwnerCurrent(scope))) return
  const job = await read(scope, Job, address)
  if (job && isChildOf(scope.reconciled, job)) await deleteChild(scope, { kind: Job, object: job })
  await removeEntries(scope, (each) => each === entry || each.startsWith(`${entry}=`))
}
