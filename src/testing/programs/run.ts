import { execFile, type ChildProcess, type ExecFileOptions } from 'node:child_process'
import { basename } from 'node:path'
import { pipeline, Readable } from 'node:stream'

// A build would otherwise go on for minutes after a command that was interrupted.
const running = new Set<ChildProcess>()
process.on('exit', () => running.forEach((child) => child.kill()))

/** Runs a program to its end and returns its output. A failure carries the end of what it said. */
export function runProgram(
  command: string,
  args: readonly string[],
  { input = Readable.from([]), ...options }: ExecFileOptions & { input?: AsyncIterable<Buffer> } = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(
      command,
      args,
      { ...options, encoding: 'utf8', maxBuffer: 256 * 2 ** 20 },
      (error, stdout, stderr) => {
        running.delete(child)
        if (!error) return resolve(stdout)
        const said = (stderr.trim() || stdout.trim()).split('\n').slice(-5).join('\n')
        reject(
          new Error(said || `${basename(command)} failed (${error.code ?? error.signal})`, { cause: error }),
        )
      },
    )
    running.add(child)
    // A program whose input breaks off fails by itself.
    if (child.stdin) pipeline(input, child.stdin, () => {})
  })
}
