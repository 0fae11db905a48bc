import type { Pod } from '../../../kube/kinds.js'
import { imagesOf } from '../../../workloads/images.js'

/** The images of one run's pods. Any of them can be pulled, until a fault says otherwise. */
export class Images {
  readonly seen = new Set<string>()
  #available: ReadonlySet<string> | undefined

  pullOnly(images: ReadonlySet<string>): void {
    this.#available = images
  }

  canPull(pod: Pod): boolean {
    return [...imagesOf(pod).values()].every((image = '') => this.#available?.has(image) ?? true)
  }

  record(pod: Pod): void {
    for (const image of imagesOf(pod).values()) if (image) this.seen.add(image)
  }
}
