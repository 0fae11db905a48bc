import { Command } from 'commander'
import type { DevFlags } from './dev/session.js'
import {
  collect,
  durationOption,
  moduleHelp,
  watchNamespaceOption,
  withLogOptions,
} from '../command-line/options.js'

/** `evenkeel dev`: controllers in a private cluster. */
export function devCommand(): Command {
  const command = new Command('dev')
    .description('run controllers in a private cluster, show their objects, and reload on save')
    .argument('[module...]', moduleHelp)
    .option('--apply <path>', 'a YAML or JSON file, or a folder of them; may be repeated', collect)
    .option('--until-settled', 'exit 0 once every object is Ready, or 1 with the reasons')
    .addOption(durationOption('--timeout', 'how long --until-settled waits; default: 2m'))
    .option('--no-node', 'start no node, so that pods do not run')
    .option('--load-image <archive>', 'put an image from "docker save" on the node; may be repeated', collect)
    .option(
      '--scripted-pods',
      'start no node, and pretend that pods run: those of Jobs succeed, and others stay ready',
    )
    .option('--in-memory', 'use a model of Kubernetes, which needs no download and runs no pod')
    .option('--kubeconfig <path>', 'use this cluster, and start none')
    .addOption(watchNamespaceOption('the namespaces to work in; default: all'))
  return withLogOptions(command, 'warn').action(develop)
}

async function develop(modules: string[], flags: DevFlags): Promise<void> {
  const { startDevSession } = await import('./dev/session.js')
  const { Sources } = await import('./dev/sources.js')
  // Report bad input before the slow start of a cluster.
  const sources = await Sources.load(modules, flags.apply ?? [])
  const session = await startDevSession(flags)
  process.exitCode = await session.run(sources).finally(() => session.stop())
}
