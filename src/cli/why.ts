import { Command } from 'commander'
import type { AccessOptions } from '../kube/auth/kubeconfig.js'
import { UsageError } from '../base/usage-error.js'
import { withAccessOptions } from '../command-line/options.js'

/** `evenkeel why`: explains an object's state in plain words. */
export function whyCommand(): Command {
  const command = new Command('why')
    .description('explain the state of an object, from the API server alone')
    .argument('<kind/name>', 'such as greeting/hello; the kind may be plural, short or with its group')
    .argument('[name]', 'for the form "why greeting hello"')
    .option('-n, --namespace <name>', "default: the kubeconfig's")
  return withAccessOptions(command).action(explain)
}

async function explain(
  first: string,
  second: string | undefined,
  flags: AccessOptions & { namespace?: string },
): Promise<void> {
  const [kind, name, ...rest] = [...first.split('/'), ...(second === undefined ? [] : [second])]
  if (!kind || !name || rest.length > 0)
    throw new UsageError(`"${first}" does not name an object. Write KIND/NAME, such as greeting/hello.`)
  const { gatherFacts } = await import('./why/gather.js')
  const { explanationOf } = await import('./why/explain.js')
  console.log(explanationOf(await gatherFacts(kind, name, flags), Date.now()))
}
