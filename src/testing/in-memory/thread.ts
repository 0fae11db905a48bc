// The thread that runs the model and its actors, and serves them over HTTPS.
import { once } from 'node:events'
import { createServer, type Server } from 'node:https'
import type { Duplex } from 'node:stream'
import { inspect } from 'node:util'
import { parentPort } from 'node:worker_threads'
import { randomUUID } from 'node:crypto'
import { messageOf } from '../../base/usage-error.js'
import { systemClock } from '../../observe/clock.js'
import { startActors } from '../model/actors/actors.js'
import { ApiServer } from '../model/api-server.js'
import { listenOnFreePort } from '../ports.js'
import { Authenticator } from './authenticator.js'
import { serve } from './http.js'
import type { Credentials, Order, Report } from './messages.js'
import { callWebhook, readLog } from './outgoing.js'

const report = (message: Report): void => parentPort?.postMessage(message)
const reportFault = (error: unknown): void =>
  report({ type: 'notice', message: `A fault in the in-memory API server: ${inspect(error)}` })

const unknowns = new Set<string>()
const sources = { clock: systemClock, random: Math.random }
const authenticator = new Authenticator()
const model: ApiServer = new ApiServer({
  ...sources,
  id: randomUUID,
  callWebhook: (clientConfig, review, timeoutSeconds) =>
    callWebhook(model.store, clientConfig, review, timeoutSeconds),
  readLog: (pod, container, query) => readLog(model.store, pod, container, query),
  issueToken: (account, expiresAt) => authenticator.issue(account, expiresAt),
  onUnknown(what) {
    if (!unknowns.has(what))
      report({ type: 'notice', message: `The in-memory cluster does not model ${what}.` })
    unknowns.add(what)
  },
})
startActors(model, {
  ...sources,
  later: (_, work) => void setImmediate(() => void work().catch(reportFault)),
})

const sockets = new Set<Duplex>()
let listener: Server | undefined
let port = 0

async function listen({ token, ...tls }: Credentials): Promise<void> {
  if (listener) return
  const server = createServer(
    { ...tls, requestCert: true, rejectUnauthorized: false },
    (incoming, outgoing) => {
      const user = authenticator.userOf(incoming, token, model.store)
      serve(model, user, incoming, outgoing).catch((error: unknown) => {
        reportFault(error)
        outgoing.destroy()
      })
    },
  )
  // Closing an idle connection just as the client reuses it would be an unplanned fault.
  server.keepAliveTimeout = 0
  server.on('connection', (socket: Duplex) => sockets.add(socket.on('close', () => sockets.delete(socket))))
  if (port === 0) port = await listenOnFreePort(server)
  else {
    // A real server that starts again has an empty watch cache.
    model.store.compact()
    await once(server.listen(port, '127.0.0.1'), 'listening')
  }
  listener = server
}

async function close(): Promise<void> {
  const closed = listener && once(listener.close(), 'close')
  listener = undefined
  for (const socket of sockets) socket.destroy()
  await closed
}

let previous = Promise.resolve()
parentPort?.on('message', (order: Order) => {
  previous = previous
    .then(() => (order.type === 'listen' ? listen(order.credentials) : close()))
    .then(
      () => report({ type: 'done', port }),
      (error: unknown) => report({ type: 'failed', message: messageOf(error) }),
    )
})
