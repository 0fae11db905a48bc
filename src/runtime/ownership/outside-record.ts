// What an owner stores about its resources outside the cluster. Stored objects have this form, so it may only grow.
//
// The annotation survives a restore, and any tenant can write it. So it holds what leads back to a resource, and is
// never believed about an id. Those are in `status.createdOnce`, which every CRD has and only the runtime writes.
import { z } from 'zod'
import { keyOf, type KubeObject } from '../../kube/kind.js'
import { statusOf } from '../managed-fields/owned-status.js'
import { outsideAnnotation } from './marks.js'

export const outsideKey = /^[^\s,\p{Cc}]{1,253}$/u

function makeSchemas() {
  const identity = {
    name: z.string().regex(/^[\w.-]+$/),
    key: z.string().regex(outsideKey).optional(),
    /** Goes into the token. An idempotent service may answer an old token with the id of what has been deleted. */
    round: z.int().optional(),
    /** A digest of the account that it is in. There is none if the resource declared no `account`. */
    account: z.string().optional(),
  }
  const owner = { owner: z.string(), nonce: z.string() }
  const entry = z.object({
    ...identity,
    /** The last call that changes something. It is stored before the call is made. */
    call: z.enum(['create', 'update', 'delete', 'adopt']).optional(),
    at: z.string().optional(),
    /** Tells one intent to create from every other. */
    intent: z.string().optional(),
    isAdopted: z.boolean().optional(),
    /** It only keeps others from adopting the resource. */
    claims: z.string().optional(),
  })
  return {
    entry,
    record: z.object({
      ...owner,
      uid: z.string(),
      round: z.int().optional(),
      /** For each label that a person has had forgotten, its next round. So `find` no longer leads to what was left behind. */
      rounds: z.record(z.string(), z.int()).optional(),
      entries: z.array(entry),
    }),
    held: z.object({
      ...identity,
      ...owner,
      id: z.string(),
      by: z.enum(['create', 'find', 'adopt']),
      /** It is adopted, and was read-only when `adopt` last named it. */
      isReference: z.boolean().optional(),
    }),
  }
}

type Schemas = ReturnType<typeof makeSchemas>
let made: Schemas | undefined
const schemas = (): Schemas => (made ??= makeSchemas())

/** One resource that exists, or may. */
export type OutsideEntry = z.infer<Schemas['entry']>

/** The annotation. Its entries are in the order of their creation, and `uid` is that of the object that began it. */
export type OutsideRecord = z.infer<Schemas['record']>

/** An id, and how it became known. */
export type HeldId = z.infer<Schemas['held']>

const heldPrefix = 'outside='

export const labelOf = ({ name, key }: Pick<OutsideEntry, 'name' | 'key'>): string =>
  key === undefined ? name : `${name}/${key}`

export const recordTextOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.annotations?.[outsideAnnotation]

export const heldText = (held: HeldId): string => heldPrefix + JSON.stringify(held)

/** The id in an entry of `status.createdOnce`, if it is one of ours. */
export const heldIn = (text: string): HeldId | undefined =>
  text.startsWith(heldPrefix) ? parse(schemas().held, text.slice(heldPrefix.length)) : undefined

/** A copy under another name has none. */
export function storedRecordOf(owner: KubeObject, text = recordTextOf(owner)): OutsideRecord | undefined {
  const record = text === undefined ? undefined : parse(schemas().record, text)
  return record?.owner === keyOf(owner.metadata) ? record : undefined
}

/** Both parts, where status mends an annotation that has been dropped or edited. */
export function outsideOf(
  owner: KubeObject,
  text = recordTextOf(owner),
): { record: OutsideRecord | undefined; held: HeldId[] } {
  const key = keyOf(owner.metadata)
  const stored = storedRecordOf(owner, text)
  const held = (statusOf(owner).createdOnce ?? [])
    .flatMap((text) => heldIn(text) ?? [])
    .filter((each) => each.owner === key)
  if (!held[0]) return { record: stored, held }

  const entries = new Map(stored?.entries.map((entry) => [labelOf(entry), entry]))
  for (const { name, key, round, account, id, by } of held) {
    const label = labelOf({ name, key })
    entries.set(label, {
      name,
      key,
      ...entries.get(label),
      round,
      account,
      claims: id,
      isAdopted: by === 'adopt' || undefined,
    })
  }
  const { uid = owner.metadata.uid, round, rounds } = stored ?? {}
  return {
    record: { owner: key, nonce: held[0].nonce, uid, round, rounds, entries: [...entries.values()] },
    held,
  }
}

function parse<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.parse(JSON.parse(text))
  } catch {
    return undefined
  }
}
