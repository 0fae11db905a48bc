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
import { isRunNamespace } from '../run/run-scope.js'
import type { Run } from '../run/run.js'

/**
 * One server for all runs, since a CRD names only one. No fault is injected into it. Resolves to a function that
 * stops it.
 */
export async function serveWebhooksOfRuns(
  { kubeconfig, admin }: { kubeconfig: string; admin: Client },
  definitions: readonly Definition[],
  runs: ReadonlySet<Run>,
): Promise<() => Promise<void>> {
  if (!hasWebhooks(definitions)) return () => Promise.resolve()
  const admissions = admissionsIn(definitions).map(({ kind, handlers }, index): Admission => {
    const ofItsRun = ({ metadata }: KubeObject): Admission['handlers'] | undefined => {
      // Each run's admissions may use its own fakes.
      const { namespace } = metadata
      const run =
        [...runs].find(({ scope }) => namespace?.startsWith(scope.namespace)) ??
        [...runs].find(() => !isRunNamespace(namespace))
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
