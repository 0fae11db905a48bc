import { randomBytes } from 'node:crypto'
import type { Client } from '../../../kube/client-types.js'
import type { KubeObject } from '../../../kube/kind.js'
import { createLogger } from '../../../observe/logger.js'
import type { Admission } from '../../../runtime/define/admission-types.js'
import {
  admissionsIn,
  controllersIn,
  hasWebhooks,
  type Definition,
} from '../../../runtime/define/definitions.js'
import { loopbackWebhooks, serveWebhooks, unregisterWebhooks } from '../../webhooks.js'

/** A run under way, whose admissions may use its own fakes. */
export interface AdmittingRun {
  readonly definitions: readonly Definition[]
  mayHold(namespace: string | undefined): boolean
}

/**
 * One server for all runs, since a CRD names only one. No fault is injected into it. Resolves to a function that
 * stops it.
 */
export async function serveWebhooksOfRuns(
  { kubeconfig, admin }: { kubeconfig: string; admin: Client },
  definitions: readonly Definition[],
  runs: ReadonlySet<AdmittingRun>,
): Promise<() => Promise<void>> {
  if (!hasWebhooks(definitions)) return () => Promise.resolve()
  const admissions = admissionsIn(definitions).map(({ kind, handlers }, index): Admission => {
    const ofItsRun = ({ metadata }: KubeObject): Admission['handlers'] | undefined => {
      const run = [...runs].find((each) => each.mayHold(metadata.namespace))
      return admissionsIn(run?.definitions ?? [])[index]?.handlers
    }
    return {
      kind,
      handlers: {
        ...handlers,
        mutate: handlers.mutate && ((object, ctx) => ofItsRun(object)?.mutate?.(object, ctx)),
        validate: handlers.validate && ((object, ctx) => ofItsRun(object)?.validate?.(object, ctx)),
      },
    }
  })
  const webhooks = await loopbackWebhooks(`default/check-${randomBytes(5).toString('hex')}`)
  const stop = await serveWebhooks({
    ...{ kubeconfig, webhooks, definitions: [...controllersIn(definitions), ...admissions] },
    log: createLogger({ level: 'silent' }),
  })
  return () => stop().then(() => unregisterWebhooks(admin, webhooks))
}
