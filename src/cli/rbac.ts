import { Command } from 'commander'
import type { RoleOptions } from '../runtime/rbac/roles.js'
import {
  moduleHelp,
  watchNamespaceOption,
  webhookOptionsIn,
  withWebhookOptions,
  type WebhookFlags,
} from '../command-line/options.js'

export interface RoleFlags extends WebhookFlags {
  name?: string
  namespace: string
  watchNamespace?: string[]
  leaderElect: boolean
}

/** `evenkeel rbac`: a service account with the permissions that controllers need. */
export function rbacCommand(): Command {
  const command = new Command('rbac').description(
    'print a service account with the roles that the controllers need, as YAML',
  )
  return withRoleOptions(command).action(print)
}

export function withRoleOptions(command: Command): Command {
  command
    .argument('<module...>', moduleHelp)
    .option(
      '--name <name>',
      'of the service account and its roles; default: "evenkeel-" and the controllers\' names',
    )
    .option('-n, --namespace <name>', 'where the controllers run', 'default')
    .addOption(watchNamespaceOption('grant permissions only in these namespaces'))
    .option('--no-leader-elect', 'leave out the permissions for a Lease')
  return withWebhookOptions(command, 'named as the service account')
}

export const roleOptionsIn = (flags: RoleFlags): RoleOptions => ({
  name: flags.name,
  namespace: flags.namespace,
  namespaces: flags.watchNamespace,
  leaderElection: flags.leaderElect,
  webhooks: webhookOptionsIn(flags),
  warn: (message) => console.error(`warning: ${message}`),
})

async function print(modules: string[], flags: RoleFlags): Promise<void> {
  const { rolesFor } = await import('../runtime/rbac/roles.js')
  const { loadControllers } = await import('./modules.js')
  const { asYaml } = await import('./yaml-output.js')
  process.stdout.write(asYaml(rolesFor(await loadControllers(modules), roleOptionsIn(flags))))
}
