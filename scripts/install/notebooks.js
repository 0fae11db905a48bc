// Installs what the notebook tests use: Jupyter kernels, Tekton's CRDs and, where a node can start, images' files
// and Tekton's programs.
import { load } from '../load.js'
import { installFor } from './support/optional.js'

/** @type {typeof import('../../src/testing/node/requirements.js')} */
const { whyNoNode } = await load('src/testing/node/requirements.ts')
/** @type {typeof import('../../test/notebooks/support/packages.js')} */
const { installRoots, rootNames, whyNoImages } = await load('test/notebooks/support/packages.ts')
/** @type {typeof import('../../test/notebooks/support/python.js')} */
const { installPython } = await load('test/notebooks/support/python.ts')
/** @type {typeof import('../../test/notebooks/support/languages.js')} */
const { installLanguage } = await load('test/notebooks/support/languages.ts')
/** @type {typeof import('../../test/notebooks/support/tekton-install.js')} */
const { buildTektonPrograms, downloadTektonCrds } = await load('test/notebooks/support/tekton-install.ts')

const noImages = whyNoNode() ?? whyNoImages()
await installFor('Some notebook tests', [
  installPython(console.error),
  installLanguage('R', console.error).then(() => installLanguage('Julia', console.error)),
  downloadTektonCrds(console.error),
  noImages ? undefined : installRoots(rootNames, console.error),
  noImages || !process.env.EVENKEEL_TEST_TEKTON ? undefined : buildTektonPrograms(console.error),
])
