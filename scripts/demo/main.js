// `npm start`: `evenkeel dev` on the examples, with trouble added. It takes the flags of `dev`.
import { devCommand } from '../../dist/cli/dev.js'
import { runToExit } from '../../dist/cli/exit.js'
import { stageGreetings } from './greetings.js'

async function stage(cluster, say) {
  const greetings = await stageGreetings(cluster, say)
  if (!cluster.node) return greetings
  return {
    ...greetings,
    modules: [...greetings.modules, 'agents'],
    manifests: [...greetings.manifests, 'examples/agents'],
  }
}

await runToExit(devCommand(stage).name('npm start --'))
