import { ApiError } from '../../failure/api-error.js'
import { classifyError } from '../../failure/classify.js'
import type { ServerState, SharedPause } from '../../failure/pause.js'
import type { ApiClient } from '../../kube/client.js'

/**
 * Asks the API server whether it is ready. RBAC guards `/readyz` too, so a server that has not yet loaded its
 * permissions responds with 403, and after that with 500 until its other caches are full.
 */
export async function serverState(client: ApiClient): Promise<ServerState> {
  try {
    await client.readText('/readyz', { timeout: '5s' })
    return 'ready'
  } catch (error) {
    const code = error instanceof ApiError ? error.code : 0
    // A gateway need not pass this path on.
    if (code === 404) return 'ready'
    return code === 0 || code > 500 ? 'unreachable' : 'starting'
  }
}

/**
 * A server that is starting refuses what it will later allow. If that is why a request failed, this returns a 503
 * in place of its error, so that even a controller which catches errors itself cannot take it for a real refusal.
 */
export async function blameOutage(error: unknown, pause: SharedPause): Promise<unknown> {
  if (!(error instanceof ApiError) || !([401, 403].includes(error.code) || error.code >= 500)) return error
  const errorClass = classifyError(error)
  if (errorClass === 'Capacity') return error
  await pause.beginIfDown()
  if (!pause.active || errorClass === 'Transient') return error
  return new ApiError(
    { code: 503, message: `The API server is not ready: ${error.message}` },
    { cause: error },
  )
}
