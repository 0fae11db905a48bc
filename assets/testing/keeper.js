// Runs a cluster's programs for the process that forked it. However that process ends, SIGKILL
// included, the channel to it closes, and the keeper then removes all that the cluster consisted of.
import { spawn } from 'node:child_process'
import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'

/** @typedef {import('../../src/testing/cluster/keeper.js').Order} Order */
/** @typedef {import('../../src/testing/cluster/keeper.js').Report} Report */

const directory = mkdtempSync(resolve(tmpdir(), 'evenkeel-'))
/** @type {Map<string, { kill: () => void, ended: Promise<void> }>} */
const running = new Map()
/** @type {string[]} */
const cgroups = []
let closing = false

/** @param {Report} message */
const report = (message) => process.send?.(message, () => {})

/** @param {Extract<Order, { type: 'start' }>} order */
function start({ name, command, args, forks, cgroups: made = [], env, cwd = directory, ownGroup }) {
  cgroups.push(...made)
  const logFile = join(directory, `${name}.log`)
  const log = openSync(logFile, 'a')
  const child = spawn(command, args, { cwd, env, detached: ownGroup, stdio: ['ignore', log, log] })
  closeSync(log)
  child.on('error', (error) => appendFileSync(logFile, `${error.message}\n`))
  const ended = new Promise((done) => child.once('close', done)).then(() => {
    if (ownGroup) killGroupOf(child.pid)
    running.delete(name)
    report({ type: 'ended', name })
  })
  running.set(name, { kill: () => (forks && killChildOf(child.pid)) || child.kill('SIGKILL'), ended })
}

/** unshare and nsenter pass on no signal, but end when their child does. @param {number | undefined} pid */
function killChildOf(pid) {
  try {
    const child = parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'))
    return child > 0 && process.kill(child, 'SIGKILL')
  } catch {
    return false
  }
}

/** @param {number | undefined} pid */
function killGroupOf(pid) {
  try {
    if (pid) process.kill(-pid, 'SIGKILL')
  } catch {
    // Nothing is left of it.
  }
}

/** @param {string} path */
function removeCgroup(path) {
  for (const entry of readdirSync(path, { withFileTypes: true }))
    if (entry.isDirectory()) removeCgroup(join(path, entry.name))
  rmdirSync(path)
}

/** A cgroup stays busy for a moment after its last process has been killed. */
async function removeCgroups() {
  for (let tries = 0; tries < 300 && cgroups.some(existsSync); tries++) {
    try {
      cgroups.filter(existsSync).forEach(removeCgroup)
    } catch {
      await delay(100)
    }
  }
}

async function close() {
  if (closing) return
  closing = true
  const programs = [...running.values()]
  for (const program of programs) program.kill()
  await Promise.all(programs.map((program) => program.ended))
  await removeCgroups()
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 })
  process.exit()
}

process.on('message', (/** @type {Order} */ order) => {
  if (closing) return
  if (order.type === 'start') start(order)
  else if (order.type === 'kill') running.get(order.name)?.kill()
  else void close()
})
for (const event of ['disconnect', 'SIGTERM', 'SIGINT', 'SIGHUP', 'uncaughtException'])
  process.on(event, close)
if (process.connected) report({ type: 'ready', directory })
else await close()
