import { equal, fieldOf } from './json.js'
import type { Request, Send } from './send.js'

/** Has the server check each write and store nothing. */
export const dryRun =
  (send: Send): Send =>
  (request) => {
    const { method, path, body } = request
    if (method === 'GET' || isDryRun(request)) return send(request)
    // When a delete has a body, the server reads no option from its query.
    if (method === 'DELETE') return send({ ...request, body: { ...body, dryRun: ['All'] } })
    return send({ ...request, path: `${path}${path.includes('?') ? '&' : '?'}dryRun=All` })
  }

/** Whether a write asks the server to store nothing. */
export const isDryRun = ({ method, path, body = {} }: Request): boolean =>
  method === 'DELETE' ? equal(fieldOf(body, 'dryRun'), ['All']) : /[?&]dryRun=All(&|$)/.test(path)
