import { request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http'
import { createServer, type Server } from 'node:https'
import type { Socket } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'
import { connect } from 'node:tls'
import type { Authority } from '../../../base/authority.js'
import { listenOnFreePort } from '../../ports.js'

/** Resolves to `undefined` if the program does not listen on that port yet. */
type Connect = (port: number) => Promise<Socket | undefined>

/**
 * Stands between the API server and a program's webhooks. It repeats a call until the program has answered it, so that
 * a crash which the check has caused refuses nobody's write.
 */
export class WebhookRelay {
  readonly #server: Server
  #port = 0

  private constructor(
    private readonly authority: Authority,
    private readonly connect: Connect,
  ) {
    this.#server = createServer(
      authority.issue('webhook-relay', { hosts: ['127.0.0.1'] }),
      (call, response) => {
        this.#relay(call, response).catch(() => response.destroy())
      },
    )
    // Closing an idle connection just as the API server reuses it would be an unplanned fault.
    this.#server.keepAliveTimeout = 0
  }

  /** @param authority has also issued the program's certificate */
  static async open(authority: Authority, connect: Connect): Promise<WebhookRelay> {
    const relay = new WebhookRelay(authority, connect)
    relay.#port = await listenOnFreePort(relay.#server)
    return relay
  }

  /** What leads the API server to this port and path of the program. */
  clientConfigFor(port: number, path = ''): { url: string; caBundle: string } {
    return { url: `https://127.0.0.1:${this.#port}/${port}${path}`, caBundle: btoa(this.authority.cert) }
  }

  close(): void {
    this.#server.close().closeAllConnections()
  }

  async #relay(call: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, port, path = ''] = /^\/(\d+)\/?(.*)$/.exec(call.url ?? '') ?? []
    if (!port) return void response.writeHead(404).end()
    const body = await buffer(call)
    for (; !response.destroyed; await delay(25)) {
      const socket = await this.connect(Number(port))
      const answer = socket && (await this.#send(socket, call, `/${path}`, body).catch(() => undefined))
      socket?.destroy()
      if (answer)
        return void response.writeHead(answer.code, { 'content-type': 'application/json' }).end(answer.body)
    }
  }

  async #send(
    socket: Socket,
    call: IncomingMessage,
    path: string,
    body: Buffer,
  ): Promise<{ code: number; body: Buffer }> {
    const createConnection = () => connect({ socket, ca: this.authority.cert, servername: 'localhost' })
    const headers = { 'content-type': call.headers['content-type'], accept: 'application/json' }
    const answer = await new Promise<IncomingMessage>((resolve, reject) =>
      httpRequest({ createConnection, method: 'POST', path, headers }, resolve).on('error', reject).end(body),
    )
    return { code: answer.statusCode ?? 500, body: await buffer(answer) }
  }
}
