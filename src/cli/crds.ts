import { Command } from 'commander'
import { argoCdHealth } from './argocd-health.js'
import { moduleHelp } from '../command-line/options.js'

/** `evenkeel crds`: the CRDs of the resources that controllers use. */
export function crdsCommand(): Command {
  return new Command('crds')
    .description('print the CRDs that the controllers need, as YAML')
    .argument('<module...>', moduleHelp)
    .option(
      '--argocd-health',
      'print instead the health checks that Argo CD needs, as a patch for its ConfigMap',
    )
    .action(print)
}

async function print(modules: string[], flags: { argocdHealth?: boolean }): Promise<void> {
  const { crdOf } = await import('../resource/crd.js')
  const { resourcesOf } = await import('../runtime/define/definitions.js')
  const { loadControllers } = await import('./modules.js')
  const { asYaml } = await import('./yaml-output.js')
  const resources = resourcesOf(await loadControllers(modules))
  if (resources.length === 0)
    console.error('These controllers use only built-in and external kinds, so they need no CRD.')
  process.stdout.write(asYaml(flags.argocdHealth ? [argoCdHealth(resources)] : resources.map(crdOf)))
}
