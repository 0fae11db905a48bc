import type { Client } from '../../../kube/client-types.js'
import { ApiClient } from '../../../kube/client.js'
import type { Send } from '../../../kube/send.js'
import { Transport } from '../../../kube/transport/transport.js'
import type { Clock } from '../../../observe/clock.js'
import type { ActorOptions } from './options.js'

const server = { url: new URL('https://kubernetes.default.svc'), namespace: 'default' }

/** An administrator's client on the model. */
export function clientOf(send: Send, { clock, random }: ActorOptions, fieldManager: string): Client {
  // A request has no connection that must be freed before the next can start.
  const processClock: Clock = {
    now: () => clock.now(),
    monotonic: () => clock.monotonic(),
    after: (ms, callback, purpose) => clock.after(ms, callback, purpose),
    nextTurn: (callback) => callback(),
  }
  const world = { clock, connectionClock: clock, processClock, random, id: () => String(random()), send }
  return new ApiClient(new Transport(world, server), { fieldManager })
}
