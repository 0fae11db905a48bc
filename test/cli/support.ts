import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { expect, onTestFinished } from 'vitest'

export const inRepo = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

/** Starts a built script, with no cluster but the one in `env`. */
export function startScript(script: string, args: string[], env: Record<string, string> = {}) {
  const alone = { KUBECONFIG: '/nonexistent/config', KUBERNETES_SERVICE_HOST: '' }
  const child = spawn(process.execPath, [inRepo(script), ...args], {
    cwd: inRepo(''),
    env: { ...process.env, ...alone, ...env },
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (chunk) => (output[name] += chunk))
  return {
    child,
    output,
    ended: once(child, 'close').then(([code]) => ({ code, ...output })),
    printed: (text: string | RegExp) =>
      expect.poll(() => output.stdout + output.stderr, { timeout: 120_000 }).toMatch(text),
  }
}

export const startCli = (args: string[], env?: Record<string, string>) =>
  startScript('dist/cli/main.js', args, env)
export const cli = (args: string[], env?: Record<string, string>) => startCli(args, env).ended

export const noServing = ['--metrics-bind-address=0', '--health-probe-bind-address=0']
export const greeting = 'examples/greeting/controller.ts'
