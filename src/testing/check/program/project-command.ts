// Runs a kubebuilder project's manager on this machine as its Deployment would in a cluster.
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import type { Authority } from '../../../base/authority.js'
import { messageOf, UsageError } from '../../../base/usage-error.js'
import { onPath } from '../../programs/find.js'
import { runProgram } from '../../programs/run.js'
import { builtManager, type Project } from '../kubebuilder/project.js'
import { writeFiles, type Command } from './launcher.js'

export async function buildManager({ folder, main }: Project, into: string): Promise<void> {
  if (main === undefined) return
  if (!onPath('go'))
    throw new UsageError(
      `Cannot build the manager, since go is not on PATH. Install Go, or give its command with --exec.`,
    )
  try {
    await runProgram(
      'go',
      ['build', '-buildvcs=false', '-ldflags=-s -w', '-o', join(into, builtManager), main],
      { cwd: folder },
    )
  } catch (error) {
    throw new UsageError(
      `Cannot build ${join(folder, main)}. Fix it, or give the manager's command with --exec. Go says:\n${messageOf(error)}`,
    )
  }
}

/** The pod's volumes are put in a folder, and its arguments and variables are made to point there. */
export function furnishing(
  { manager, main }: Project,
  authority: Authority,
): NonNullable<Command['furnish']> {
  const { cert, key } = authority.issue('webhooks', { hosts: ['localhost', '127.0.0.1'] })
  const certificate = { 'tls.crt': cert, 'tls.key': key, 'ca.crt': authority.cert }
  return (folder, isInPod) => {
    // controller-runtime's default, below the temporary folder.
    writeFiles(join(folder, 'tmp/k8s-webhook-server/serving-certs'), certificate)
    for (const [path, files] of Object.entries(manager.volumes)) {
      if (files === 'certificate' || !('' in files)) mkdirSync(join(folder, path), { recursive: true })
      writeFiles(join(folder, path), files === 'certificate' ? certificate : files)
    }
    const isMounted = (path: string): boolean =>
      Object.keys(manager.volumes).some((mount) => `${path}/`.startsWith(join(mount, '/')))
    const moved = (text: string): string =>
      text.replace(/(?<=^|=)\/.*/, (path) => (isMounted(path) ? join(folder, path) : path))
    const env = Object.fromEntries(Object.entries(manager.env).map(([name, value]) => [name, moved(value)]))
    // A command of the user's has its own arguments.
    const args = main === undefined ? [] : manager.args
    return {
      env: { ...env, TMPDIR: join(folder, 'tmp') },
      args: args
        // Only a pod's service account tells it in which namespace to take its Lease.
        .filter((arg) => isInPod || !/^--?(leader-elect|enable-leader-election)(=|$)/.test(arg))
        // Nobody reads these, and a secure metrics server makes a key at each start.
        .map((arg) =>
          moved(arg.replace(/^(--?(metrics|health-probe)-bind-address=).*/, (_, flag: string) => `${flag}0`)),
        ),
    }
  }
}
