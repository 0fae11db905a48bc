import { ApiClient } from '../../../kube/client.js'
import type { Client } from '../../../kube/client-types.js'
import { perform } from './actions.js'
import { readSteps } from './steps-file.js'

/** The steps of a YAML file, as a scenario takes them. */
export const stepsIn = (file: string, stepTimeoutMs: number) =>
  readSteps(file).map(({ name, actions }) => ({
    name,
    async act({ client }: { client: Client }): Promise<void> {
      if (!(client instanceof ApiClient)) throw new Error("The run's client cannot look up kinds")
      // A wait gives up before its step does, since only it can say what is missing.
      for (const action of actions) await perform(client, action, 0.75 * stepTimeoutMs)
    },
  }))
