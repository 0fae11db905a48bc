import { randomUUID } from 'node:crypto'
import { systemClock } from '../observe/clock.js'
import type { ClusterConfig } from './auth/kubeconfig.js'
import { HttpSender } from './http/sender.js'
import type { Send } from './send.js'
import type { Server, World } from './world.js'

/** What a test or a user may give in place of the machine's own. */
export type WorldOptions = Partial<Pick<World, 'clock' | 'connectionClock' | 'random'>>

/** This machine's time, randomness and ids. */
export function realSources(options: WorldOptions = {}): Omit<World, 'send'> {
  const { clock = systemClock, connectionClock = systemClock, random = Math.random } = options
  return { clock, connectionClock, processClock: systemClock, random, id: () => randomUUID() }
}

/** The real world around any `Send`. */
export const realWorld = (send: Send, options?: WorldOptions): World => ({ ...realSources(options), send })

/** The real world, with HTTP to a cluster. It opens no connection until the first request. */
export function connect(
  config: ClusterConfig,
  options: WorldOptions = {},
): { world: World; server: Required<Server> } {
  const http = new HttpSender(config, options.connectionClock ?? systemClock)
  return {
    world: realWorld(http.send, options),
    server: { url: new URL(config.cluster.server), namespace: config.namespace, close: () => http.close() },
  }
}
