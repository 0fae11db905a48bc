import { GivenSecrets } from '../logs/given-secrets.js'
import type { AgentRun } from '../resources/run.js'

/** The Secrets of each run's current Job, from its creation until the next Job's or the run's end. */
export class SecretMemory {
  readonly #byRun = new Map<string, { jobName: string; secrets: GivenSecrets }>()

  of({ metadata: { uid, namespace } }: AgentRun, jobName: string): GivenSecrets {
    const known = this.#byRun.get(uid)
    if (known?.jobName === jobName) return known.secrets
    const secrets = new GivenSecrets(namespace)
    this.#byRun.set(uid, { jobName, secrets })
    return secrets
  }

  forget({ metadata }: AgentRun): void {
    this.#byRun.delete(metadata.uid)
  }
}
