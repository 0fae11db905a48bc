import { Command } from 'commander'
import type { AccessOptions } from '../kube/auth/kubeconfig.js'
import {
  moduleHelp,
  watchNamespaceOption,
  withAccessOptions,
  withLogOptions,
  type LogFlags,
} from '../command-line/options.js'

interface Flags extends AccessOptions, LogFlags {
  object?: string
  watchNamespace?: string[]
  json?: boolean
  allowOutside?: boolean
}

/** `evenkeel plan`: what the controllers would change in a real cluster. */
export function planCommand(): Command {
  const command = new Command('plan')
    .description('show what the controllers would change in a real cluster, and write nothing')
    .argument('<module...>', moduleHelp)
    .option('--object <kind/name>', 'reconcile only the objects of this name')
    .addOption(watchNamespaceOption('look only in these namespaces').env('WATCH_NAMESPACE'))
    .option('--json', 'print every change as JSON')
    .option('--allow-outside', 'let the controllers make real calls outside the cluster')
  return withLogOptions(withAccessOptions(command), 'silent').action(plan)
}

async function plan(modules: string[], flags: Flags): Promise<void> {
  const { stringifyJson } = await import('../kube/json-text.js')
  const { findClusterConfig } = await import('../kube/auth/kubeconfig.js')
  const { createLogger } = await import('../observe/logger.js')
  const { controllersIn } = await import('../runtime/define/definitions.js')
  const { loadControllers } = await import('./modules.js')
  const { confineTo, loadConfined } = await import('./plan/confined.js')
  const { planOf } = await import('./plan/plan.js')
  const { formatPlan } = await import('./plan/report.js')
  const { surviveStrayPromises } = await import('./run.js')
  const { kubeconfig, context, object, watchNamespace: namespaces } = flags
  const write = (line: string): void => void process.stderr.write(line)
  const log = createLogger({ level: flags.logLevel, format: flags.logFormat, write })
  const cluster = findClusterConfig({ kubeconfig, context })
  const confinement = confineTo(new URL(cluster.cluster.server), flags.allowOutside)
  const controllers = controllersIn(await loadConfined(confinement, () => loadControllers(modules)))
  surviveStrayPromises(log)
  if (flags.allowOutside)
    console.error(
      'Calls that the controllers make outside the cluster are real, unless they look at ctx.dryRun.',
    )
  const result = await planOf(controllers, { cluster, confinement, object, namespaces, log })
  console.log(flags.json ? stringifyJson(result, 2) : formatPlan(result))
  const hasError = result.refused.length > 0 || result.unfinished.some(({ why }) => why === 'error')
  process.exitCode = result.changes.length > 0 || hasError ? 1 : 0
}
