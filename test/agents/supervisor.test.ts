import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { endedByItself, supervisorScript } from '../../src/agents/decide/supervisor.js'

const report = '.agent/status.json'

// Busybox's shell, and real mounts, are in real.node.test.ts.
describe.each(['sh', 'bash'])('the supervisor under %s', (shell) => {
  describe.each([
    ['nobody', '', '.agent-mount/status.json'],
    ['earlierAttempts', 'an earlier report', 'message'],
    ['otherPods', '', report],
  ])('in a workspace that is shared with %s', (otherWriters, before, message) => {
    async function supervise(program: string, signal?: string) {
      const cwd = mkdtempSync(join(tmpdir(), 'evenkeel-supervisor-'))
      onTestFinished(() => rmSync(cwd, { recursive: true }))
      mkdirSync(join(cwd, '.agent'))
      writeFileSync(join(cwd, report), before)
      const script = supervisorScript(otherWriters)
        .replaceAll('/workspace/', '')
        .replace('/dev/termination-log', 'message')
      const child = spawn(shell, ['-c', script, 'sh', 'sh', '-c', program], { cwd, detached: true })
      onTestFinished(() => void spawnSync('sh', ['-c', `kill -KILL -${child.pid}`]))
      if (signal) child.stdout.once('data', () => child.kill(signal))
      const [exitCode] = await once(child, 'exit')
      return [exitCode, readFileSync(join(cwd, message), 'utf8')]
    }

    test("keeps the program's exit code and report", async () => {
      expect(await supervise(`printf {} >${report}; exit 7`)).toEqual([7, `${endedByItself}{}\n`])
      expect(await supervise('true')).toEqual([0, endedByItself])
    })

    test('gives every process of a pipeline the signal, and the time to save its work', async () => {
      const agent = `trap "sleep 0.5; printf saved >${report}; exit" TERM; (echo up; exec sleep 60) & wait`
      expect(await supervise(`sh -c '${agent}' | cat`, 'SIGTERM')).toEqual([143, 'saved\n'])
    })

    test('does not wait for what a program that ended by itself has left running', async () => {
      expect(await supervise('sleep 600 &')).toEqual([0, endedByItself])
    })

    test.each(['TERM', 'INT'])(
      'passes %s on, waits for the last report, and allows no success',
      async (name) => {
        const program = `trap 'kill $! 2>/dev/null; printf bye >${report}; exit 0' ${name}; (echo up; exec sleep 60) & wait`
        expect(await supervise(program, `SIG${name}`)).toEqual([143, 'bye\n'])
      },
    )
  })
})
