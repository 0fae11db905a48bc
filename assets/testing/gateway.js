// gateway.js OWN_SOCKET PEER_SOCKET
//
// One gateway runs on each side of a node's network namespace. They talk over Unix sockets, so the
// machine gains no interface and no route.
//   CONNECT HOST:PORT         opens a connection on this side
//   PUT /?port=PORT&to=PORT   listens on this side, and passes connections to loopback on the other
import { createServer as createHttpServer, request } from 'node:http'
import { connect, createServer } from 'node:net'

const [ownSocket, peerSocket] = process.argv.slice(2)

/** @param {import('node:stream').Duplex} a @param {import('node:stream').Duplex} b */
function splice(a, b) {
  a.on('error', () => b.destroy()).pipe(b)
  b.on('error', () => a.destroy()).pipe(a)
}

/** @param {import('node:net').Socket} client @param {string | null} port */
function passToPeer(client, port) {
  client.on('error', () => {})
  request({ socketPath: peerSocket, method: 'CONNECT', path: `127.0.0.1:${port}`, agent: false })
    .on('error', () => client.destroy())
    .on('connect', (_, tunnel, head) => {
      if (client.destroyed) return void tunnel.destroy()
      tunnel.allowHalfOpen = true
      client.write(head)
      splice(client, tunnel)
    })
    .end()
}

createHttpServer((order, response) => {
  const query = new URLSearchParams(order.url?.slice(1))
  createServer({ allowHalfOpen: true, noDelay: true }, (client) => passToPeer(client, query.get('to')))
    .on('error', (error) => response.headersSent || response.writeHead(409).end(error.message))
    .listen(Number(query.get('port')), '0.0.0.0', () => response.end())
})
  .on('connect', (order, client) => {
    const [host, port] = (order.url ?? '').split(':')
    const target = connect({ host, port: Number(port), allowHalfOpen: true, noDelay: true })
    client.on('error', () => target.destroy())
    target.on('error', () => client.destroy())
    target.on('connect', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n')
      splice(client, target)
    })
  })
  .listen(ownSocket)
