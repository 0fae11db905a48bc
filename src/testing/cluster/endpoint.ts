import { randomBytes } from 'node:crypto'
import { request } from 'node:https'
import { text } from 'node:stream/consumers'
import { ApiError } from '../../failure/api-error.js'
import { createAuthority } from '../certificates.js'
import { formatKubeconfig } from '../kubeconfig.js'

/** Where a private cluster's API server listens, and its administrator's credentials. */
export class Endpoint {
  readonly authority = createAuthority()
  readonly token = randomBytes(24).toString('hex')
  port = 0

  get server(): string {
    return `https://127.0.0.1:${this.port}`
  }

  get kubeconfigText(): string {
    return formatKubeconfig({
      server: this.server,
      ca: this.authority.cert,
      credential: { token: this.token },
    })
  }

  /** One request as the administrator, with no connection kept. */
  send(method: string, path: string, body?: object): Promise<string> {
    return new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${this.token}`, 'content-type': 'application/json' }
      const options = {
        method,
        headers,
        ca: this.authority.cert,
        agent: false,
        signal: AbortSignal.timeout(30_000),
      }
      request(this.server + path, options, (response) => {
        const code = response.statusCode ?? 0
        text(response).then(
          (message) => (code < 300 ? resolve(message) : reject(new ApiError({ code, message }))),
          reject,
        )
      })
        .on('error', reject)
        .end(body && JSON.stringify(body))
    })
  }
}
