import { controllersIn, type Definition } from '../../../runtime/define/definitions.js'
import type { Controller } from '../../../runtime/define/controller-types.js'
import type { ControllerProcess } from '../process/process.js'

export interface SupervisorOptions {
  /** Loads the controllers afresh. */
  load(): Promise<Definition[]>
  createProcess(definitions: Definition[]): Promise<ControllerProcess>
  onError(error: unknown): void
}

/** Starts a run's controllers, crashes them and starts them again. */
export class Supervisor {
  definitions: Definition[] = []
  /** There is none between a crash and the next start. */
  current: ControllerProcess | undefined
  readonly #all: ControllerProcess[] = []
  #restarting: Promise<void> | undefined

  constructor(private readonly options: SupervisorOptions) {}

  get controllers(): Controller[] {
    return controllersIn(this.definitions)
  }

  get isRestarting(): boolean {
    return this.#restarting !== undefined
  }

  async load(): Promise<void> {
    this.definitions = await this.options.load()
  }

  async start(): Promise<void> {
    this.current = await this.options.createProcess(this.definitions)
    this.#all.push(this.current)
    await this.current.start()
  }

  /** A second crash may come while the controllers are still starting, and then that start never ends. */
  restart(meanwhile?: () => Promise<void>): void {
    if (!this.current) return
    this.current.crash()
    this.current = undefined
    const restarting: Promise<void> = (async () => {
      await meanwhile?.()
      await this.load()
      await this.start()
    })()
      .catch((error: unknown) => this.options.onError(error))
      .finally(() => this.#restarting === restarting && (this.#restarting = undefined))
    this.#restarting = restarting
  }

  async stop(): Promise<void> {
    await this.#restarting
    this.current?.crash()
    this.current = undefined
  }

  async dispose(): Promise<void> {
    await Promise.all(this.#all.map((each) => each.dispose()))
  }
}
