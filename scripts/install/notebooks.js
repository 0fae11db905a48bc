// Installs what the notebook tests run: a Jupyter kernel and, where a node can start, the files of its images.
import { createJiti } from 'jiti'

const jiti = createJiti(import.meta.url)
const { whyNoNode } = await jiti.import('../../src/testing/node/requirements.ts')
const { installRoots, rootNames, whyNoImages } = await jiti.import('../../test/notebooks/support/packages.ts')
const { installPython } = await jiti.import('../../test/notebooks/support/python.ts')

const results = await Promise.allSettled([
  installPython(console.error),
  whyNoNode() || whyNoImages() ? undefined : installRoots(rootNames, console.error),
])
for (const { reason } of results.filter(({ status }) => status === 'rejected')) {
  console.error(`Some notebook tests cannot run: ${reason.message}`)
  process.exitCode = process.env.CI === 'true' ? 1 : 0
}
