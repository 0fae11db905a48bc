import { ApiError } from '../../../failure/api-error.js'
import type { KubeObject } from '../../../kube/kind.js'
import { Pod } from '../../../kube/kinds.js'
import { Kubelet, notStarted, type KubeletOptions, type LogQuery } from '../../pods/kubelet.js'
import type { ApiServer } from '../api-server.js'
import { randomUuid } from '../../random.js'
import { clientOf } from './client.js'
import type { ActorOptions } from './options.js'

export type ModelKubeletOptions = ActorOptions & Pick<KubeletOptions, 'script' | 'accepts' | 'stopsInMs'>

/** The scripted kubelet on the model. */
export class ModelKubelet extends Kubelet {
  readonly #unsubscribe: () => void

  constructor({ store, send }: ApiServer, options: ModelKubeletOptions) {
    const client = clientOf(send, options, 'scripted-kubelet')
    // It is random, as on a real server, so that a check learns not to compare it.
    const node = `scripted-${randomUuid(options.random).slice(0, 8)}`
    super({ ...options, client, node, later: (write) => options.later('kubelet', write) })
    this.#unsubscribe = store.subscribe(({ resource, before, after }) => {
      if (resource !== Pod.plural) return
      if (after) this.observe(after as Pod)
      else this.observeRemoval(before as Pod)
    })
    for (const pod of store.list(Pod.plural)) this.observe(pod as Pod)
  }

  /** For the model's option of the same name. */
  readonly readLog = ({ metadata }: KubeObject, container: string, query: LogQuery): Promise<string> => {
    const log = this.log(metadata, container, query)
    if (log) return Promise.resolve(log.toString())
    return Promise.reject(new ApiError({ code: 400, message: notStarted(metadata.name, container) }))
  }

  override stop(): void {
    this.#unsubscribe()
    super.stop()
  }
}

/** Runs the model's pods by a script. Each of its writes goes through `later`, so a pod can be slow to start. */
export const startKubelet = (server: ApiServer, options: ModelKubeletOptions): ModelKubelet =>
  new ModelKubelet(server, options)
