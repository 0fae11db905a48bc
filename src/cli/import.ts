import { Command } from 'commander'
import type { AccessOptions } from '../kube/auth/kubeconfig.js'
import { UsageError } from '../base/usage-error.js'
import { collect, withAccessOptions } from '../command-line/options.js'

/** `evenkeel import`: TypeScript types for other projects' kinds. */
export function importCommand(): Command {
  const command = new Command('import')
    .description("print a TypeScript module with a typed kind for each of someone else's CRDs")
    .argument('[file...]', 'YAML or JSON files that hold CRDs, or folders of them')
    .option(
      '--group <group>',
      'take the CRDs of this API group, from the cluster if no file is given; may be repeated',
      collect,
    )
    .option(
      '--api-version <version>',
      'such as v1beta1; default: the stored version, unless it is deprecated',
    )
  return withAccessOptions(command).action(print)
}

async function print(
  files: string[],
  flags: AccessOptions & { group?: string[]; apiVersion?: string },
): Promise<void> {
  if (files.length === 0 && !flags.group)
    throw new UsageError('Give files that hold CRDs, or --group GROUP to read them from the cluster.')
  if (files.length > 0 && flags.context !== undefined)
    throw new UsageError('With files, no cluster is read. Leave out the files or --context.')
  const { findCrds } = await import('./import/crds.js')
  const { moduleFor } = await import('./import/module.js')
  process.stdout.write(moduleFor(await findCrds(files, flags), flags.apiVersion))
}
