import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { messageOf, systemClock, toMs, UsageError, type Duration } from '../../observe/index.js'
import { runnerFolder } from '../runner/assets.js'
import { parseReport, type NotebookReport } from '../runner/report.js'
import type { RunnerRequest } from '../runner/request.js'

type Python = Awaited<ReturnType<typeof startPython>>

const interruption: NotebookReport = {
  outcome: 'error',
  reason: 'Interrupted',
  message: 'The command was interrupted.',
  results: [],
}

/** The runner on this machine. It takes one request at a time, and is started again if it has ended. */
export class RunnerProcess {
  readonly #env: NodeJS.ProcessEnv | undefined
  #python: Python | undefined
  #isInterrupted = false

  constructor(env?: NodeJS.ProcessEnv) {
    this.#env = env
  }

  async run(
    request: RunnerRequest,
    timeout: Duration,
    onProgress?: (line: string) => void,
  ): Promise<NotebookReport> {
    const timeoutMs = toMs(timeout, 'The timeout')
    const python = this.#isInterrupted ? undefined : (this.#python ??= await startPython(this.#env))
    if (!python || this.#isInterrupted) return interruption
    const { child } = python
    const cancel = systemClock.after(timeoutMs, () => child.kill())
    child.stdin.write(`${JSON.stringify(request)}\n`)
    const { report, lastLine } = await readReport(python, onProgress).finally(cancel)
    if (child.killed || !report) await this.close()

    if (this.#isInterrupted) return report ?? interruption
    if (child.killed && report?.outcome !== 'passed') {
      const message = `The notebook did not finish within its timeout of ${timeout}.`
      return { results: [], ...report, outcome: 'failed', reason: 'ExecutionTimeout', message }
    }
    const ending = child.signalCode ?? `code ${child.exitCode}`
    const message = `Python ended with ${ending} and gave no result. ${lastLine.slice(-1000)}`.trim()
    return report ?? { outcome: 'error', reason: 'RunnerFailed', message, results: [] }
  }

  /** Stops the notebook that is running, which still reports how far it came, and runs no other. */
  interrupt(): void {
    this.#isInterrupted = true
    this.#python?.child.kill()
  }

  async close(): Promise<void> {
    const python = this.#python
    this.#python = undefined
    python?.child.stdin.end()
    await python?.closed
  }
}

async function readReport({ lines }: Python, onProgress?: (line: string) => void) {
  let lastLine = ''
  for (let next = await lines.next(); !next.done; next = await lines.next()) {
    if (next.value.startsWith('Cell ')) onProgress?.(next.value)
    const report = parseReport(next.value)
    if (report) return { report, lastLine }
    lastLine = next.value || lastLine
  }
  return { lastLine }
}

async function startPython(env: NodeJS.ProcessEnv | undefined) {
  let cause: unknown
  for (const command of ['python3', 'python']) {
    const child = spawn(command, ['-B', runnerFolder], { env, stdio: ['pipe', 'pipe', 'inherit'] })
    cause = await once(child, 'spawn').then(() => undefined, messageOf)
    if (cause !== undefined) continue
    // A runner that has ended shows that by the end of its output.
    child.stdin.on('error', () => {})
    return {
      child,
      lines: createInterface(child.stdout)[Symbol.asyncIterator](),
      closed: once(child, 'close'),
    }
  }
  const fix = 'Install Python, then run `pip install nbclient ipykernel`.'
  throw new UsageError(`There is no python3 on PATH. ${fix}`, { cause })
}
