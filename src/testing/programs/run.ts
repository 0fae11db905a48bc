import { execFile, type ExecFileOptions } from 'node:child_process'
import { basename } from 'node:path'

/** Runs a program to its end and returns its output. A failure carries the end of what it said. */
export function runProgram(
  command: string,
  args: readonly string[],
  options: ExecFileOptions = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(
      command,
      args,
      { ...options, encoding: 'utf8', maxBuffer: 256 * 2 ** 20 },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout)
        const said = (stderr.trim() || stdout.trim()).split('\n').slice(-5).join('\n')
        reject(
          new Error(`${basename(command)} failed (${error.code ?? error.signal}): ${said}`, { cause: error }),
        )
      },
    )
    child.stdin?.end()
  })
}
