import { Command } from 'commander'
import { roleOptionsIn, withRoleOptions, type RoleFlags } from './rbac.js'

/** `evenkeel manifests`: all that a module needs in a cluster, but for its Deployment. */
export function manifestsCommand(): Command {
  const command = new Command('manifests').description(
    'print the CRDs, the roles, and the Service of any webhooks, as YAML',
  )
  return withRoleOptions(command).action(print)
}

async function print(modules: string[], flags: RoleFlags): Promise<void> {
  const { manifestsFor } = await import('./manifests/objects.js')
  const { loadControllers } = await import('./modules.js')
  const { asYaml } = await import('./yaml-output.js')
  process.stdout.write(asYaml(manifestsFor(await loadControllers(modules), roleOptionsIn(flags))))
}
