// What a step in a file can do.
import { formatDuration } from '../../../base/duration.js'
import { messageOf } from '../../../base/usage-error.js'
import { hasReason } from '../../../failure/api-error.js'
import type { ApiClient } from '../../../kube/client.js'
import { applyManager, applyWith, findKind, unserved } from '../../install.js'
import { keyOf, type Address, type Kind } from '../../../kube/kind.js'
import { sleep, systemClock } from '../../../observe/clock.js'
import type { AnyManifest } from '../../manifests.js'
import { realNow } from '../../simulation/simulation.js'
import { firstMismatch } from './mismatch.js'

export const verbs = ['apply', 'patch', 'delete', 'wait', 'waitUntilGone'] as const
export type Verb = (typeof verbs)[number]

export interface Action {
  verb: Verb
  object: AnyManifest
  /** Such as `steps.yaml, line 3`. */
  place: string
}

// In a simulation, a controller's slowest retry takes no real time.
const longestSimulatedWaitMs = 86_400_000

/** @param waitMs how long a wait may take in real time */
export async function perform(client: ApiClient, action: Action, waitMs: number): Promise<void> {
  try {
    await performers[action.verb](client, action.object, waitMs)
  } catch (cause) {
    throw new Error(`${action.place}: ${messageOf(cause)}`, { cause })
  }
}

const performers: Record<Verb, (client: ApiClient, object: AnyManifest, waitMs: number) => Promise<unknown>> =
  {
    // As the manager of the first apply, so that a field which is left out goes.
    apply: (client, object) => applyWith(client, [object], { fieldManager: applyManager }),

    async patch(client, object) {
      const kind = await existing(client, object)
      const { status, ...rest } = object
      const changesOnlyStatus = status !== undefined && isAddress(rest)
      const patch = (body: object, subresource?: 'status') =>
        client.patch(kind, addressOf(object), body, { subresource, fieldValidation: 'Strict' })
      if (!changesOnlyStatus) await patch(rest)
      if (status === undefined) return
      // Not every CRD has that subresource.
      await patch({ status }, 'status').catch((error: unknown) => {
        if (!hasReason(error, 'NotFound')) throw error
        return patch({ status })
      })
    },

    delete: async (client, object) => client.delete(await existing(client, object), addressOf(object)),

    async wait(client, object, waitMs) {
      const kind = await kindOf(client, object)
      await until(waitMs, async () => {
        const found = await client.get(kind, addressOf(object))
        const mismatch = found && firstMismatch(object, found)
        return found ? mismatch && `in ${labelOf(object)} ${mismatch}` : `${labelOf(object)} does not exist`
      })
    },

    async waitUntilGone(client, object, waitMs) {
      const kind = await kindOf(client, object)
      await until(
        waitMs,
        async () => (await client.get(kind, addressOf(object))) && `${labelOf(object)} exists`,
      )
    },
  }

/** Whether it says no more than which object is meant. */
export const isAddress = ({ metadata, ...rest }: Pick<AnyManifest, 'metadata'>): boolean =>
  Object.keys(rest).every((key) => ['apiVersion', 'kind'].includes(key)) &&
  Object.keys(metadata).every((key) => ['name', 'namespace'].includes(key))

const addressOf = ({ metadata: { namespace, name = '' } }: AnyManifest): Address => ({ namespace, name })
const labelOf = (object: AnyManifest): string => `${object.kind} ${keyOf(addressOf(object))}`

async function kindOf(client: ApiClient, object: AnyManifest): Promise<Kind> {
  const kind = await findKind(client, object)
  if (!kind) throw new Error(unserved(object))
  return kind
}

async function existing(client: ApiClient, object: AnyManifest): Promise<Kind> {
  const kind = await kindOf(client, object)
  if (await client.get(kind, addressOf(object))) return kind
  throw new Error(`${labelOf(object)} does not exist. Check its name and namespace, or apply it first.`)
}

async function until(waitMs: number, whatIsWrong: () => Promise<string | undefined>): Promise<void> {
  const [startedAt, deadline] = [systemClock.monotonic(), realNow() + waitMs]
  for (let wrong = await whatIsWrong(); wrong; wrong = await whatIsWrong()) {
    const waitedMs = systemClock.monotonic() - startedAt
    if (realNow() > deadline || waitedMs > longestSimulatedWaitMs)
      throw new Error(
        `${wrong}, even after ${formatDuration(waitedMs)}. If that is right, correct the step. If it only takes longer, raise the step timeout.`,
      )
    await sleep(systemClock, Math.max(100, waitedMs / 20))
  }
}
