// Installs what the tests of the image and the chart run: Helm, promtool, buildah and the image's Node.js.
import { createJiti } from 'jiti'

const jiti = createJiti(import.meta.url)
const { installFromConda, installFromDebian } = await jiti.import('../../test/production/support/tools.ts')

const results = await Promise.allSettled([installFromConda(console.error), installFromDebian(console.error)])
for (const { reason } of results.filter(({ status }) => status === 'rejected')) {
  console.error(`Some tests of the image and the chart cannot run: ${reason.message}`)
  process.exitCode = process.env.CI === 'true' ? 1 : 0
}
