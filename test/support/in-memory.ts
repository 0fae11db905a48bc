import { ApiClient } from '../../src/kube/client.js'
import { realSources, realWorld } from '../../src/kube/real-world.js'
import type { Send } from '../../src/kube/send.js'
import { Transport } from '../../src/kube/transport/transport.js'
import { ApiServer, type ModelOptions } from '../../src/testing/model/api-server.js'

/** It has the empty namespace `n`. */
export function newModel(options: Partial<ModelOptions> = {}) {
  const model = new ApiServer({ ...realSources(), ...options })
  void model.send({
    method: 'POST',
    path: '/api/v1/namespaces',
    body: { metadata: { name: 'n' } },
    timeoutMs: 1000,
  })
  return model
}

/** The real client over the model of the API server, or over another `Send`. */
export function inMemory(send: Send = newModel().send) {
  const world = realWorld(send)
  const server = { url: new URL('memory://test'), namespace: 'n' }
  return { world, server, client: new ApiClient(new Transport(world, server)) }
}
