// A real S3 server on this machine, for `dev` and the tests. It is MinIO, as conda-forge builds it.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { homedir, tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'

const prefix = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'evenkeel', 'minio')
const program = join(prefix, 'bin', 'minio')

/** Those of bucket.yaml. */
export const credentials = { accessKeyId: 'example', secretAccessKey: 'only-for-this-machine' }

export const hasMinio = (): boolean => existsSync(program)

export async function installMinio(): Promise<void> {
  if (hasMinio()) return
  console.error('Installing MinIO from conda-forge. This is needed only once…')
  const flags = ['--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge']
  await promisify(execFile)('micromamba', ['create', ...flags, 'minio-server']).catch((cause: Error) => {
    throw new Error(`MinIO is installed with micromamba, which must be on PATH: ${cause.message}`, { cause })
  })
}

/** It ends with this process at the latest. */
export async function startMinio(): Promise<{ url: string; stop: () => void }> {
  const address = `127.0.0.1:${await freePort()}`
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-minio-'))
  const env = {
    HOME: folder,
    MINIO_ROOT_USER: credentials.accessKeyId,
    MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
  }
  const server = spawn(program, ['server', '--address', address, join(folder, 'data')], {
    env,
    stdio: 'ignore',
  })
  function stop(): void {
    process.off('exit', stop)
    server.kill('SIGKILL')
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  }
  process.on('exit', stop)
  server.unref()

  const url = `http://${address}`
  const isUp = () =>
    fetch(`${url}/minio/health/cluster`).then(
      ({ ok }) => ok,
      () => false,
    )
  while (!(await isUp())) {
    if (server.exitCode !== null) throw new Error(`${program} exited with ${server.exitCode}`)
    await sleep(50)
  }
  return { url, stop }
}

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const address = probe.address()
  await once(probe.close(), 'close')
  return typeof address === 'object' && address ? address.port : 0
}
