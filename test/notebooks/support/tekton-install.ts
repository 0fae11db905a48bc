// Tekton's own CRDs and programs, from its Go module into the user's cache.
import { existsSync } from 'node:fs'
import { readdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { onPath } from '../../../src/testing/programs/find.js'
import { runProgram } from '../../../src/testing/programs/run.js'
import { fillOnce, inCache } from '../../support/cache.js'

const version = 'v1.15.0'
const goModule = 'github.com/tektoncd/pipeline'
const folder = inCache('notebooks', `tekton-${version}`)

export const tektonPrograms = ['controller', 'webhook', 'entrypoint']
export const tektonProgramFolder = inCache('notebooks', `tekton-${version}-programs`)

export const tektonCrdFile = (kind: string) => join(folder, `300-${kind.toLowerCase()}.yaml`)

export const whyNoTekton = () =>
  existsSync(folder)
    ? undefined
    : "Tekton's CRDs are missing. Install Go and run node scripts/install/notebooks.js"

export const downloadTektonCrds = (onProgress: (line: string) => void) =>
  fillOnce(folder, async (draft) => {
    if (!onPath('go')) throw new Error("Tekton's CRDs come from its Go module, and go is not on PATH")
    onProgress(`Downloading the CRDs of Tekton ${version}…`)
    const download = ['mod', 'download', '-json', `${goModule}@${version}`]
    const { Dir } = z
      .object({ Dir: z.string() })
      .parse(JSON.parse(await runProgram('go', download, { cwd: draft })))
    const crds = join(Dir, 'config/300-crds')
    // A plain copy would keep the read-only modes of Go's cache.
    for (const name of await readdir(crds))
      await writeFile(join(draft, name), await readFile(join(crds, name)))
  })

export const buildTektonPrograms = (onProgress: (line: string) => void) =>
  fillOnce(tektonProgramFolder, async (draft) => {
    onProgress(`Building Tekton ${version}. This takes some minutes, and is needed only once…`)
    // Without optimisation and debug data, it builds in about half the time.
    const flags = ['-gcflags=all=-N -l -dwarf=false', '-ldflags=-s -w']
    const programs = tektonPrograms.map((name) => `${goModule}/cmd/${name}@${version}`)
    const env = { ...process.env, GOBIN: draft, CGO_ENABLED: '0' }
    await runProgram('go', ['install', ...flags, ...programs], { cwd: draft, env })
  })
