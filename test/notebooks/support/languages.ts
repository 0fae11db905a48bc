// R with its Jupyter kernel, and Julia, from conda-forge into the user's cache.
import { existsSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { runProgram } from '../../../src/testing/programs/run.js'
import { cached } from './packages.js'

const packages = { R: 'r-irkernel', Julia: 'julia' }
type Language = keyof typeof packages

export const homeOf = (language: Language) => cached(language.toLowerCase(), packages[language])

export const whyNoLanguage = (language: Language) =>
  existsSync(join(homeOf(language), 'ready'))
    ? undefined
    : `${language} is missing. Install micromamba, and run \`node scripts/install/notebooks.js\`.`

/** In its final place, since the programs hold their own paths. */
export async function installLanguage(language: Language, onProgress: (line: string) => void) {
  if (!whyNoLanguage(language)) return
  onProgress(`Installing ${language} from conda-forge…`)
  const home = homeOf(language)
  await rm(home, { recursive: true, force: true })
  const flags = ['--yes', '--quiet', '--prefix', home, '--override-channels', '--channel', 'conda-forge']
  await runProgram('micromamba', ['create', ...flags, packages[language]])
  await writeFile(join(home, 'ready'), '')
}
