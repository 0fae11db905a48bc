// `npm start`: `evenkeel dev` on the examples, with a competing writer and a full quota added. It takes the flags of `dev`.
import { devCommand } from '../../dist/cli/dev.js'
import { startDevSession } from '../../dist/cli/dev/session.js'
import { Sources } from '../../dist/cli/dev/sources.js'
import { runToExit } from '../../dist/cli/exit.js'
import { startGreetingDemo } from './greetings.js'
import { prepareNotebookDemo } from './notebook.js'
import { prepareRepositoryDemo } from './repository.js'

/**
 * @param {string[]} modules
 * @param {import('../../dist/cli/dev/session.js').DevFlags} flags
 */
async function runDemo(modules, flags) {
  const session = await startDevSession(flags)
  const { cluster, print } = session
  const { node } = cluster
  let notebook, repository, greetings
  try {
    if (node) {
      notebook = await prepareNotebookDemo({ node }, print).catch(
        (/** @type {Error} */ error) =>
          void print(`No notebook will be validated. ${error.message.split('\n')[0]}`),
      )
      Object.assign(process.env, notebook?.env)
      repository = notebook && (await prepareRepositoryDemo({ node }))
    }
    greetings = await startGreetingDemo(cluster, print)
    const sources = await Sources.load(
      [...modules, 'examples/greeting/controller.ts', ...(node ? ['agents', 'notebooks'] : [])],
      [
        ...(flags.apply ?? []),
        ...greetings.manifests,
        ...(node ? ['examples/agents'] : []),
        ...(notebook?.manifests ?? []),
        ...(repository?.manifests ?? []),
      ],
    )
    process.exitCode = await session.run(sources)
  } finally {
    await Promise.all([greetings?.stop(), notebook?.stop(), repository?.stop()]).finally(() => session.stop())
  }
}

await runToExit(devCommand().name('npm start --').action(runDemo))
