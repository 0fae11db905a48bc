import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Worker } from 'node:worker_threads'
import { UsageError } from '../../base/usage-error.js'
import { Endpoint } from '../cluster/endpoint.js'
import { kubeconfigOf, type Identity } from '../cluster/identity.js'
import { removeDirectory, temporaryDirectory } from '../temporary-directory.js'
import type { Order, Report } from './messages.js'

/** Our end of the thread. In a thread of its own, the model answers while a test blocks on kubectl or fakes timers. */
class ModelThread {
  // The path leads to the built file from src too, since a thread cannot load TypeScript.
  readonly #worker = new Worker(new URL('../../../dist/testing/in-memory/thread.js', import.meta.url), {
    execArgv: [],
    env: {},
  })
  readonly #waiting: { resolve(port: number): void; reject(error: Error): void }[] = []
  #failure: Error | undefined

  constructor(onNotice: (message: string) => void) {
    this.#worker.on('message', (report: Report) => {
      if (report.type === 'notice') return onNotice(report.message)
      const caller = this.#waiting.shift()
      // A forgotten cluster must not keep its caller from exiting.
      if (this.#waiting.length === 0) this.#worker.unref()
      if (report.type === 'done') caller?.resolve(report.port)
      else caller?.reject(new Error(report.message))
    })
    this.#worker.on('error', (error) => {
      if (this.#waiting.length === 0) onNotice(`The in-memory API server has failed: ${error.stack}`)
      this.#end(error)
    })
  }

  /** Resolves to the server's port. */
  ask(order: Order): Promise<number> {
    if (this.#failure) return Promise.reject(this.#failure)
    this.#worker.ref()
    this.#worker.postMessage(order)
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }))
  }

  async stop(): Promise<void> {
    this.#end(new UsageError('This cluster has been stopped. Start another with startCluster().'))
    await this.#worker.terminate()
  }

  #end(failure: Error): void {
    this.#failure ??= failure
    for (const caller of this.#waiting.splice(0)) caller.reject(failure)
  }
}

/** The model and its actors behind a kubeconfig, on the real clock. */
export async function startInMemory(onNotice: (message: string) => void) {
  const directory = temporaryDirectory('evenkeel-')
  const thread = new ModelThread(onNotice)
  const endpoint = new Endpoint()
  const { authority, token } = endpoint
  const credentials = {
    ...authority.issue('api-server', { hosts: ['127.0.0.1', 'localhost'] }),
    ca: authority.cert,
    token,
  }

  function write(name: string, content: string): string {
    writeFileSync(join(directory, name), content, { mode: 0o600 })
    return join(directory, name)
  }
  async function startApiServer(): Promise<void> {
    endpoint.port = await thread.ask({ type: 'listen', credentials })
  }
  async function stop(): Promise<void> {
    await thread.stop()
    removeDirectory(directory)
  }

  await startApiServer().catch(async (error: unknown) => {
    await stop()
    throw error
  })
  return {
    kubeconfig: write('kubeconfig', endpoint.kubeconfigText),
    server: endpoint.server,
    directory,
    kubeconfigFor: async (identity: Identity) =>
      write(`kubeconfig-${randomUUID()}`, await kubeconfigOf(identity, endpoint)),
    stopApiServer: async () => void (await thread.ask({ type: 'close' })),
    startApiServer,
    // The model's controllers know of each CRD at once.
    restartControllerManager: () => Promise.resolve(),
    stop,
  }
}
