import { Command } from 'commander'
import type { AccessOptions } from '../kube/auth/kubeconfig.js'
import { moduleHelp, withAccessOptions } from '../command-line/options.js'
import { progressLine } from './progress-line.js'

/** `evenkeel migrate`: makes it safe to remove the old versions of the controllers' resources. */
export function migrateCommand(): Command {
  const command = new Command('migrate')
    .description('rewrite stored objects at the stored version, so that older versions can be removed')
    .argument('<module...>', moduleHelp)
  return withAccessOptions(command).action(migrate)
}

const mostFailuresShown = 20

async function migrate(modules: string[], access: AccessOptions): Promise<void> {
  const { createClient } = await import('../kube/client.js')
  const { resourceName } = await import('../kube/kind.js')
  const { printable } = await import('../observe/log-format.js')
  const { resourcesOf } = await import('../runtime/define/definitions.js')
  const { migrateStorage } = await import('./migrate/storage.js')
  const { loadControllers } = await import('./modules.js')
  const resources = resourcesOf(await loadControllers(modules))
  if (resources.length === 0)
    return console.error(
      'These controllers use only built-in and external kinds, so there is nothing to migrate.',
    )

  const client = createClient(access)
  const progress = progressLine()
  try {
    for (const resource of resources) {
      const name = resourceName(resource)
      const { total, failures } = await migrateStorage(client, resource, (done, all) => {
        if (done % 100 === 0) progress.show(`${name}: ${done} of ${all}`, { done, total: all })
      }).finally(progress.end)
      if (failures.length === 0) {
        console.log(
          `${name}: all objects (${total}) are stored as ${resource.version}. Other versions can be removed.`,
        )
        continue
      }
      console.log(
        `${name}: ${failures.length} of ${total} objects could not be written, so keep every version. Fix them, and run this again.`,
      )
      for (const failure of failures.slice(0, mostFailuresShown)) console.log(`  ${printable(failure)}`)
      process.exitCode = 1
    }
  } finally {
    await client.close()
  }
}
