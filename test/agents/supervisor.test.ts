import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { endedByItself, reportPath, supervisorScript } from '../../src/agents/decide/supervisor.js'

// Busybox's shell is in real.node.test.ts.
describe.each(['sh', 'bash'])('the supervisor under %s', (shell) => {
  async function supervise(program: string, signal?: string) {
    const cwd = mkdtempSync(join(tmpdir(), 'evenkeel-supervisor-'))
    onTestFinished(() => rmSync(cwd, { recursive: true }))
    const script = supervisorScript
      .replaceAll(reportPath, 'report')
      .replace('/dev/termination-log', 'message')
    const child = spawn(shell, ['-c', script, 'sh', 'sh', '-c', program], { cwd })
    if (signal) child.stdout.once('data', () => child.kill(signal))
    const [exitCode] = await once(child, 'exit')
    return [exitCode, readFileSync(join(cwd, 'message'), 'utf8')]
  }

  test("keeps the program's exit code and report", async () => {
    expect(await supervise('printf {} >report; exit 7')).toEqual([7, `${endedByItself}{}`])
    expect(await supervise('true')).toEqual([0, endedByItself])
  })

  test.each(['TERM', 'INT'])(
    'passes %s on, waits for the last report, and allows no success',
    async (name) => {
      const program = `trap 'kill $!; printf bye >report; exit 0' ${name}; sleep 60 & echo up; wait`
      expect(await supervise(program, `SIG${name}`)).toEqual([143, 'bye'])
    },
  )
})
