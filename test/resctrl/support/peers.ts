import { spawn, spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const sources = fileURLToPath(new URL('../peers', import.meta.url))
const version = readdirSync(sources, { recursive: true, encoding: 'utf8' })
  .filter((name) => /\.(go|mod)$/.test(name))
  .sort()
  .reduce((hash, name) => hash.update(readFileSync(join(sources, name))), createHash('sha256'))
  .digest('hex')
  .slice(0, 16)
export const programs = join(
  process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
  'evenkeel-resctrl-peers',
  version,
)

export const peersProblem = () =>
  ['nri-runtime', 'fuse-resctrl'].every((name) => existsSync(join(programs, name)))
    ? undefined
    : 'the Go test programs are not built: install Go and run node scripts/install/resctrl.js'

export const fuseProblem = () =>
  peersProblem() ??
  (process.getuid?.() === 0 && existsSync('/dev/fuse') ? undefined : 'FUSE needs root and /dev/fuse')

export function buildPeers() {
  const flags = ['-buildvcs=false', '-tags=nri_no_wasm', '-ldflags=-s -w', '-o', `${programs}/`]
  const env = { ...process.env, CGO_ENABLED: '0' }
  return spawnSync('go', ['build', ...flags, './...'], { cwd: sources, env, encoding: 'utf8' })
}

function start(name: string, args: string[], launch = spawn) {
  const child = launch(join(programs, name), args, { stdio: ['pipe', 'pipe', 'inherit'] })
  const exited = once(child, 'exit')
  return {
    input: child.stdin,
    lines: createInterface({ input: child.stdout }),
    exited,
    async stop() {
      child.stdin.end()
      await exited
    },
  }
}

/** The NRI project's own library, as the runtime's side. Messages are in protobuf's JSON form. */
export async function startGoRuntime(folder: string, snapshot: object = {}) {
  const { input, lines, stop } = start('nri-runtime', [folder])
  const replies = lines[Symbol.asyncIterator]()
  async function send(method: string, request: object = {}) {
    input.write(`${JSON.stringify({ method, request })}\n`)
    const reply = JSON.parse((await replies.next()).value)
    if (reply.error) throw new Error(`${method}: ${reply.error}`)
    return reply as { ms: number; plugins: number; calls: Record<string, number> }
  }
  await send('Listen', snapshot)
  return { socket: join(folder, 'nri.sock'), send, stop }
}

/** Mounts the FUSE stand-in for resctrl. `launch` can run it in other namespaces. */
export async function mountStandIn(root: string, flags: string[], launch = spawn) {
  mkdirSync(root, { recursive: true })
  const { lines, exited, stop } = start('fuse-resctrl', [...flags, root], launch)
  const [first] = await Promise.race([once(lines, 'line'), exited])
  if (first !== 'mounted') throw new Error(`The stand-in could not mount ${root}`)
  const operations: string[] = []
  lines.on('line', (line) => operations.push(line))
  return { operations, stop }
}
