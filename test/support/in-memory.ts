import { ApiClient } from '../../src/kube/client.js'
import { realWorld } from '../../src/kube/real-world.js'
import type { Send } from '../../src/kube/send.js'
import { Transport } from '../../src/kube/transport/transport.js'
import { MemoryServer } from '../../src/testing/memory/memory-server.js'

/** The real client over objects in memory, or over another `Send`. */
export function inMemory(send: Send = new MemoryServer().send) {
  const world = realWorld(send)
  const server = { url: new URL('memory://test'), namespace: 'n' }
  return { world, server, client: new ApiClient(new Transport(world, server)) }
}
