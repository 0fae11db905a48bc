// Stores what a replacement must take from the child that `recreate` deletes, since the process may end in between.
// The owner's creation record says that values are stored. Those of a Secret go in another Secret, and those of
// any other kind in an annotation of the owner.
import { z } from 'zod'
import { parseJson, stringifyJson } from '../../kube/json-text.js'
import { objectId, sameKind, type Address, type KubeObject } from '../../kube/kind.js'
import { Secret } from '../../kube/kinds.js'
import { fitName } from '../../workloads/names.js'
import { decode } from '../cache/decode.js'
import { replacingPrefix } from '../ownership/marks.js'
import { digestOf } from '../write/apply.js'
import { annotateOwner } from '../write/patch.js'
import { readLive } from '../write/reads.js'
import { write } from '../write/write.js'
import { applyOwned } from './apply-owned.js'
import { belongsTo } from './belonging.js'
import { addEntry, entriesOf, entryFor, removeEntries } from './creation-record.js'
import { deleteChild } from './delete-child.js'
import type { ChildApply, ChildScope } from './scope.js'

const keptSchema = z.object({
  /** The `initial` values, by path. */
  values: z.record(z.string(), z.unknown()),
  /** That of `restartOn`. */
  baseline: z.string().optional(),
})

export type Kept = z.infer<typeof keptSchema>

const entryStart = (scope: ChildScope, { kind, address }: ChildApply): string =>
  entryFor(scope, kind, address, 'Replacing')

/** Whoever may edit the owner can write its annotations, and not its status. A Secret's digest would be a leak. */
const entryOf = (scope: ChildScope, child: ChildApply, text: string): string =>
  entryStart(scope, child) + (isSecret(child) ? '' : `:${digestOf(text)}`)

const isSecret = ({ kind }: ChildApply): boolean => sameKind(kind, Secret)

const secretFor = ({ address }: ChildApply): Address => ({
  ...address,
  name: fitName(address.name, { suffix: '-replacing' }),
})

const annotationFor = ({ kind, address }: ChildApply): string =>
  replacingPrefix + fitName(objectId(kind, address))

const hasEntry = (scope: ChildScope, child: ChildApply): boolean =>
  entriesOf(scope).some((entry) => entry.startsWith(entryStart(scope, child)))

export async function saveKept(scope: ChildScope, child: ChildApply, kept: Kept): Promise<void> {
  const text = stringifyJson(kept)
  if (text === stringifyJson({ values: {} })) return
  // The entry comes first, so that a crash leaves no values that nothing would remove.
  await addEntry(scope, entryOf(scope, child, text))
  if (!isSecret(child)) return annotateOwner(scope, annotationFor(child), text)
  const address = secretFor(child)
  scope.asked.applied.add(objectId(Secret, address))
  await write(scope, { kind: Secret, address, operation: 'apply' }, async (attempt) => {
    const current = await readLive(scope, Secret, address)
    const manifest = { metadata: address, stringData: { kept: text } }
    const apply = { manifest, current, guard: { uid: current?.metadata.uid }, options: { force: true } }
    await applyOwned(scope, attempt, apply, { link: child.link ?? 'reference', adopt: false })
  })
}

/** Keeps stored values from being pruned. The old child may stay for a while, and even take an apply, before it goes. */
export function askForKept(scope: ChildScope, child: ChildApply): void {
  if (isSecret(child) && hasEntry(scope, child)) scope.asked.applied.add(objectId(Secret, secretFor(child)))
}

export async function loadKept(scope: ChildScope, child: ChildApply): Promise<Kept | undefined> {
  if (!hasEntry(scope, child)) return undefined
  let text = scope.reconciled.require().metadata.annotations?.[annotationFor(child)]
  if (isSecret(child)) {
    const secret = await readSecret(scope, child)
    text = secret && Buffer.from(decode(Secret, secret).data?.kept ?? '', 'base64').toString()
  }
  return text && entriesOf(scope).includes(entryOf(scope, child, text))
    ? keptSchema.parse(parseJson(text))
    : undefined
}

/** Call it once the child exists, so that old values cannot come back if a person deletes it later. */
export async function dropKept(scope: ChildScope, child: ChildApply): Promise<void> {
  if (!hasEntry(scope, child)) return
  const secret = isSecret(child) ? await readSecret(scope, child) : undefined
  if (secret) await deleteChild(scope, { kind: Secret, object: secret })
  else await annotateOwner(scope, annotationFor(child), undefined)
  await removeEntries(scope, (entry) => entry.startsWith(entryStart(scope, child)))
}

async function readSecret(scope: ChildScope, child: ChildApply): Promise<KubeObject | undefined> {
  const secret = await readLive(scope, Secret, secretFor(child))
  return secret && belongsTo(scope.reconciled, secret) ? secret : undefined
}
