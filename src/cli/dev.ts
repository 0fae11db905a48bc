import { Command } from 'commander'
import type { DevFlags, Stage } from './dev/session.js'
import { collect, durationOption, moduleHelp, withLogOptions } from './options.js'

/** `evenkeel dev`: controllers in a private cluster. The demo passes a `stage` that adds to it. */
export function devCommand(stage?: Stage): Command {
  const command = new Command('dev')
    .description('run controllers in a private cluster, show their objects, and reload on save')
    .argument('[module...]', moduleHelp)
    .option('--apply <path>', 'a YAML or JSON file, or a folder of them; may be repeated', collect)
    .option('--until-settled', 'exit 0 once every object is Ready, or 1 with the reasons')
    .addOption(durationOption('--timeout', 'how long --until-settled waits; default: 2m'))
    .option('--no-node', 'start no node, so that pods do not run')
  return withLogOptions(command, 'warn').action(async (modules: string[], flags: DevFlags) => {
    const { develop } = await import('./dev/session.js')
    process.exitCode = await develop(modules, flags, stage)
  })
}
