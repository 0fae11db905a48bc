import { Command } from 'commander'
import { agentCommand } from '../agents/commands/agent.js'
import { checkCommand } from './check.js'
import { crdsCommand } from './crds.js'
import { devCommand } from './dev.js'
import { runToExit } from './exit.js'
import { importCommand } from './import.js'
import { initCommand } from './init.js'
import { manifestsCommand } from './manifests.js'
import { migrateCommand } from './migrate.js'
import { notebookCommand } from '../notebooks/commands/notebook.js'
import { ownPackage } from './own-package.js'
import { planCommand } from './plan.js'
import { rbacCommand } from './rbac.js'
import { resctrlCommand } from '../resctrl/commands/resctrl.js'
import { runCommand } from './run.js'
import { whyCommand } from './why.js'

// Each command imports what it needs when it runs, so none pays for another's code.
const commands = [
  initCommand,
  devCommand,
  runCommand,
  manifestsCommand,
  crdsCommand,
  rbacCommand,
  migrateCommand,
  importCommand,
  checkCommand,
  planCommand,
  whyCommand,
  agentCommand,
  notebookCommand,
  resctrlCommand,
]

export function runProgram(): Promise<never> {
  const program = new Command('evenkeel')
    .description('A Kubernetes controller runtime for TypeScript')
    .version(ownPackage.version)
  for (const command of commands) program.addCommand(command())
  return runToExit(program)
}
