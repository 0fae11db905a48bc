import { z } from 'zod'
import { controllerOf, groupOf, keyOf, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { managerPrefix } from '../managed-fields/trim.js'
import {
  groupKind,
  jobOwnerAnnotation,
  ownerAnnotation,
  recordAnnotation,
  retainAnnotation,
} from './marks.js'

/**
 * What ties a child to its owner.
 * - `reference`: an owner reference, so the garbage collector deletes it.
 * - `label`: the record alone, so the runtime deletes it.
 * - `cleanup`: the record alone, since it was made for an owner that was being deleted. It goes after that owner.
 * - `retained`: the record alone, and nothing deletes it.
 * - `none`: nothing, after an orphaning deletion or a restore. Only an owner of the same name may take it back.
 */
const links = ['reference', 'label', 'cleanup', 'retained', 'none'] as const
export type Link = (typeof links)[number]

/** Anyone who may edit a child can write this, so the pattern admits only names that can be asked for. */
const markPattern = /^([^/]+)\/(?:([a-z\d-]+)\/)?(?!\.\.?$)([^/%]+)$/

const recordSchema = z.object({
  /** As `ownerMark` gives it. */
  owner: z.string(),
  uid: z.string().optional(),
  controller: z.string(),
  /** The controller that keeps the owner's status has none, since a kind has only one such controller. */
  program: z.string().optional(),
  /** Default: `reference`. */
  link: z.enum(links).optional(),
  /** The child was made outside its owner's namespace. Any other child follows its owner through a restore. */
  elsewhere: z.literal(true).optional(),
  /** The uid of the object that this was written on, for a child that the runtime must delete itself. */
  child: z.string().optional(),
  /** It is a Job of `runJob`. */
  job: z.literal(true).optional(),
})

/** The record as it is stored. */
export type OwnerRecord = z.infer<typeof recordSchema>

/** Whose child an object is. */
export interface Owner extends Address {
  groupKind: string
  uid: string | undefined
  link: Link
  /** There is none if an earlier release or another program made the child, or if someone has edited the record. */
  record: OwnerRecord | undefined
  /** The runtime wrote the record on this very object, and not on one of which this is a copy or a backup. */
  isSealed: boolean
  isJobRun: boolean
}

/** The one function that says whose child an object is. An owner reference outranks every annotation. */
export function ownerOf(child: KubeObject): Owner | undefined {
  const { namespace, uid, annotations } = child.metadata
  const stored = storedRecord(child)
  const isJobRun = stored?.job ?? annotations?.[jobOwnerAnnotation] !== undefined
  const reference = controllerOf(child)
  if (reference) {
    return {
      groupKind: groupKind({ kind: reference.kind, group: groupOf(reference.apiVersion) }),
      namespace,
      name: reference.name,
      uid: reference.uid,
      link: 'reference',
      // A Deployment copies its annotations to its ReplicaSets, and a restore gives the owner another uid.
      record: stored?.uid === reference.uid ? stored : undefined,
      isSealed: false,
      isJobRun,
    }
  }
  const record = stored ?? recordOfEarlierRelease(child)
  const [, ownerKind, ownerNamespace, name] = markPattern.exec(record?.owner ?? '') ?? []
  if (!record || !ownerKind || !name) return undefined
  const { link = 'reference', elsewhere } = record
  return {
    groupKind: ownerKind,
    namespace: ownerNamespace && (elsewhere && link !== 'cleanup' ? ownerNamespace : namespace),
    name,
    uid: record.uid,
    link: link === 'reference' ? 'none' : link,
    record: stored,
    isSealed: stored?.child === uid && isAppliedByRuntime(child, recordAnnotation) === true,
    isJobRun,
  }
}

export const isRetained = (child: KubeObject): boolean => ownerOf(child)?.link === 'retained'

/** The key of an owner, if it is of this kind. */
export const keyAmong = (kind: Kind, owner: Owner | undefined): string | undefined =>
  owner?.groupKind === groupKind(kind) && (owner.namespace || !kind.namespaced)
    ? keyOf({ namespace: kind.namespaced ? owner.namespace : undefined, name: owner.name })
    : undefined

/** The same record always gives the same text. */
export const recordText = ({
  owner,
  uid,
  controller,
  program,
  link,
  elsewhere,
  child,
  job,
}: OwnerRecord): string =>
  JSON.stringify({
    owner,
    uid,
    controller,
    program,
    link: link === 'reference' ? undefined : link,
    elsewhere,
    child,
    job,
  })

/** Several indexes and listeners ask about one object in turn. */
let lastParsed: { text: string; record: OwnerRecord | undefined } | undefined

function storedRecord(child: KubeObject): OwnerRecord | undefined {
  const text = unedited(child, recordAnnotation)
  if (text === undefined) return undefined
  if (lastParsed?.text !== text) lastParsed = { text, record: parseRecord(text) }
  return lastParsed.record
}

function parseRecord(text: string): OwnerRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(text))
  } catch {
    return undefined
  }
}

/** Release 0.2.0 marked retained and label-owned children, and the Jobs of `runJob`. Other children had no mark. */
function recordOfEarlierRelease(child: KubeObject): Omit<OwnerRecord, 'controller'> | undefined {
  const owner = unedited(child, ownerAnnotation)
  if (owner)
    return {
      owner,
      link: unedited(child, retainAnnotation) === 'true' ? 'retained' : 'label',
      elsewhere: true,
    }
  const jobOwner = unedited(child, jobOwnerAnnotation)
  return jobOwner ? { owner: jobOwner } : undefined
}

/** An annotation's value, unless `managedFields` show that someone other than the runtime has set it. */
function unedited(child: KubeObject, annotation: string): string | undefined {
  const value = child.metadata.annotations?.[annotation]
  return value !== undefined && isAppliedByRuntime(child, annotation) === false ? undefined : value
}

/** It is `undefined` if the runtime has applied nothing at all, as after `createOnce` or some restores. */
function isAppliedByRuntime({ metadata }: KubeObject, annotation: string): boolean | undefined {
  let isApplied: boolean | undefined
  for (const { manager, operation, subresource, fieldsV1 } of metadata.managedFields ?? []) {
    if (operation !== 'Apply' || subresource || !manager?.startsWith(managerPrefix)) continue
    isApplied ||= fieldsV1?.['f:metadata']?.['f:annotations']?.[`f:${annotation}`] !== undefined
  }
  return isApplied
}
