// Runs a cluster's programs for the process that forked it. However that process ends, SIGKILL
// included, the channel to it closes, and the keeper then removes all that the cluster consisted of.
import { spawn } from 'node:child_process'
import { appendFileSync, closeSync, mkdtempSync, openSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'

/** @typedef {import('../../src/testing/cluster/keeper.js').Order} Order */
/** @typedef {import('../../src/testing/cluster/keeper.js').Report} Report */

const directory = mkdtempSync(resolve(tmpdir(), 'evenkeel-'))
/** @type {Map<string, { kill: () => void, ended: Promise<void> }>} */
const running = new Map()
let closing = false

/** @param {Report} message */
const report = (message) => process.send?.(message, () => {})

/** @param {Extract<Order, { type: 'start' }>} order */
function start({ name, command, args }) {
  const logFile = join(directory, `${name}.log`)
  const log = openSync(logFile, 'a')
  const child = spawn(command, args, { cwd: directory, stdio: ['ignore', log, log] })
  closeSync(log)
  child.on('error', (error) => appendFileSync(logFile, `${error.message}\n`))
  const ended = new Promise((done) => child.once('close', done)).then(() => {
    running.delete(name)
    report({ type: 'ended', name })
  })
  running.set(name, { kill: () => child.kill('SIGKILL'), ended })
}

async function close() {
  if (closing) return
  closing = true
  const programs = [...running.values()]
  for (const program of programs) program.kill()
  await Promise.all(programs.map((program) => program.ended))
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
