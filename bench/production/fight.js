// The second writer in the soak's cluster.
import { ConfigMap, Event } from 'evenkeel/kinds'
import { Errand } from '../../test/production/support/errands.js'
import { persist } from './persist.js'

/** @import { Client } from 'evenkeel' */

const namespace = 'default'

// Without a budget, the controller and this writer would take turns tens of times a second.
const mostRounds = 300

/**
 * Undoes every write to one errand's ConfigMap, until the signal. Returns what went wrong.
 *
 * @param {Client} client
 * @param {AbortSignal} signal
 * @param {(text: string) => void} say
 */
export async function fight(client, signal, say) {
  const name = 'contested'
  await client.create(Errand, { metadata: { name }, spec: { note: 'ours', pod: true } })
  let rounds = 0
  for await (const event of client.watch(ConfigMap, {
    namespace,
    fieldSelector: `metadata.name=${name}`,
    signal,
  })) {
    if (!('object' in event) || event.object.data?.note !== 'ours') continue
    if (++rounds > mostRounds) return [`The fight over a field went on for more than ${mostRounds} rounds`]
    const undo = () => client.patch(ConfigMap, name, { data: { note: 'theirs' } }, { fieldManager: 'rival' })
    await persist(undo)
  }
  say(`The fight over a field had ${rounds} rounds`)
  const events = await persist(() => client.list(Event, { namespace }))
  const named = events.some(({ reason, note }) => reason === 'HotLoop' && note?.includes('rival'))
  return named ? [] : ['No Event named the other field manager']
}
