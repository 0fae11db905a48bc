import { once } from 'node:events'
import { access } from 'node:fs/promises'
import { request, type IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { UsageError } from '../../observe/index.js'
import { asset } from '../assets.js'
import type { Keeper } from '../cluster/keeper.js'
import { nodeAddress } from './config.js'
import type { Sandbox } from './sandbox.js'

const socketOf = (keeper: Keeper, side: 'node' | 'host') => join(keeper.directory, `${side}.sock`)

/** Makes the API server reach the kubelet and pods through the node's gateway. */
export function egressFlag(keeper: Keeper): string {
  const connection = {
    proxyProtocol: 'HTTPConnect',
    transport: { uds: { udsName: socketOf(keeper, 'node') } },
  }
  const config = {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection }],
  }
  return `--egress-selector-config-file=${keeper.write('egress.json', JSON.stringify(config))}`
}

/** The only way in and out of the node's network: see assets/testing/gateway.js. */
export class Network {
  readonly #exposed = new Map<number, Promise<void>>()

  constructor(private readonly keeper: Keeper) {}

  async start(sandbox: Sandbox): Promise<void> {
    const [node, host] = [socketOf(this.keeper, 'node'), socketOf(this.keeper, 'host')]
    this.keeper.run('host-gateway', process.execPath, [asset('gateway.js'), host, node])
    sandbox.serveOnNetwork('node-gateway', process.execPath, [asset('gateway.js'), node, host])
    await this.keeper.until(['node-gateway', 'host-gateway'], () => Promise.all([access(node), access(host)]))
  }

  async expose(port: number): Promise<string> {
    if (!Number.isInteger(port) || port < 1 || port > 65_535)
      throw new UsageError(`Cannot expose ${port}. Give the port, from 1 to 65535, of a server on 127.0.0.1.`)
    const address = `${nodeAddress}:${port}`
    if (!this.#exposed.has(port)) {
      // In case it is a registry: containerd would insist on HTTPS.
      const url = `"http://${address}"`
      this.keeper.write(`node/registries/${address}/hosts.toml`, `server = ${url}\n[host.${url}]\n`)
      this.#exposed.set(port, this.forward(port, port))
    }
    await this.#exposed.get(port)
    return address
  }

  /** Passes connections to `port`, at any of the node's addresses, to the port `to` on the caller's loopback. */
  async forward(port: number, to: number): Promise<void> {
    const order = request({
      socketPath: socketOf(this.keeper, 'node'),
      method: 'PUT',
      path: `/?port=${port}&to=${to}`,
      agent: false,
    })
    const [response] = (await once(order.end(), 'response')) as [IncomingMessage]
    const problem = await text(response)
    if (problem)
      throw new UsageError(`Cannot expose port ${port} on the node (${problem}). Use another port.`)
  }
}
