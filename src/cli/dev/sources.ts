import type { Definition } from '../../runtime/define/definitions.js'
import { ModuleLoader } from '../../loader/module-loader.js'
import { readManifests, type AnyManifest } from '../../testing/manifests.js'
import { loadControllers } from '../modules.js'
import { SaveWatcher } from './save-watcher.js'

/** The modules and manifests that `evenkeel dev` runs, and reloads when one of their files is saved. */
export class Sources {
  controllers: Definition[] = []
  readonly #saves = new SaveWatcher()
  #loader = new ModuleLoader()

  private constructor(
    private readonly modules: readonly string[],
    readonly manifests: readonly (string | AnyManifest)[],
  ) {}

  /** Rejects if a module or a manifest file is not valid. */
  static async load(modules: readonly string[], manifests: Sources['manifests']): Promise<Sources> {
    const sources = new Sources(modules, manifests)
    readManifests(sources.#manifestPaths())
    await sources.reload()
    // The first call records the versions that later calls compare with.
    sources.haveChanged()
    return sources
  }

  async reload(): Promise<void> {
    this.#loader = new ModuleLoader()
    this.controllers = await loadControllers(this.modules, this.#loader)
  }

  /** Whether a file was saved since the last call. */
  haveChanged(): boolean {
    return this.#saves.changed([...this.#loader.files, ...this.#manifestPaths()])
  }

  #manifestPaths(): string[] {
    return this.manifests.filter((source) => typeof source === 'string')
  }
}
