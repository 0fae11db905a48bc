// A Python with a Jupyter kernel, for the tests that need no cluster.
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { delimiter, join } from 'node:path'
import { runProgram } from '../../../src/testing/programs/run.js'
import { cached } from './packages.js'

const runnerNeeds = ['nbclient', 'ipykernel', 'pillow']
const notebooksNeed = ['numpy', 'sympy', 'matplotlib', 'ipywidgets', 'bash_kernel']
const home = cached('venv', [runnerNeeds, notebooksNeed])

export const python = join(home, 'bin/python3')
/** The runner's own needs, as pip can install them with no network. */
export const wheels = join(home, 'wheels')
export const pathWithPython = `${join(home, 'bin')}${delimiter}${process.env.PATH}`

export const whyNoPython = () =>
  existsSync(join(home, 'ready')) ? undefined : 'Run `node scripts/install/notebooks.js` first.'

export async function installPython(onProgress: (line: string) => void) {
  if (!whyNoPython()) return
  onProgress('Installing a Jupyter kernel for the notebook tests…')
  const pip = (...args: string[]) => runProgram(python, ['-m', 'pip', '--quiet', ...args])
  await runProgram('python3', ['-m', 'venv', '--clear', home])
  await pip('download', '--dest', wheels, ...runnerNeeds)
  await pip('install', '--no-compile', '--find-links', wheels, ...runnerNeeds, ...notebooksNeed)
  // The runner writes no bytecode, and would otherwise compile its libraries anew in each test.
  const imports =
    'import nbclient, ipykernel.kernelapp, ipykernel.debugger, matplotlib.pyplot, sympy, ipywidgets'
  await runProgram(python, ['-E', '-c', imports])
  await runProgram(python, ['-m', 'bash_kernel.install', '--sys-prefix'])
  await writeFile(join(home, 'ready'), '')
}
