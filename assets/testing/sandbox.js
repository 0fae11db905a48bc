// Runs in new Linux namespaces and keeps them open for the programs that join it. It ends with the process that forked it.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'

/** @typedef {import('../../src/testing/check/program/sandbox.js').Question} Question */

const [folder = '', network] = process.argv.slice(2)
let ownFailures = 0

/** @param {string} command @param {string[]} args */
const run = (command, ...args) =>
  execFileSync(command, args, {
    stdio: ['ignore', 'ignore', 'inherit'],
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
  })

/** Puts the folder in the place of /var/run. It links to all that the real one has, except for its secrets. */
function replaceVarRun() {
  const real = realpathSync('/var/run')
  mkdirSync(join(folder, '.host'))
  for (const entry of readdirSync(real))
    if (entry !== 'secrets') symlinkSync(join('.host', entry), join(folder, entry))
  run('mount', '--no-mtab', '--rbind', real, join(folder, '.host'))
  run('mount', '--no-mtab', '--rbind', folder, real)
}

/** How many connections and datagrams in this network have reached nobody. */
function countFailures() {
  const rows = readFileSync('/proc/net/snmp', 'utf8')
    .split('\n')
    .map((line) => line.split(' '))
  const counts = rows.flatMap((names, row) =>
    names.flatMap((name, column) =>
      ['OutNoRoutes', 'AttemptFails', 'NoPorts'].includes(name) ? [rows[row + 1]?.[column]] : [],
    ),
  )
  return [...counts, unroutedInIpv6()].reduce((sum, count) => sum + Number(count), 0)
}

function unroutedInIpv6() {
  try {
    return /Ip6OutNoRoutes\s+(\d+)/.exec(readFileSync('/proc/net/snmp6', 'utf8'))?.[1] ?? '0'
  } catch {
    return '0'
  }
}

/** @param {number} port */
async function connectTo(port) {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect').then(
    () => socket,
    () => void ownFailures++,
  )
}

/** @param {Question} question */
async function answer(question) {
  if (question.type === 'connect') return void process.send?.({}, await connectTo(question.port))
  if (question.type === 'count') return void process.send?.({ count: countFailures() - ownFailures })
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  await new Promise((sent) => process.send?.({}, server, sent))
  server.close()
}

try {
  replaceVarRun()
  if (network) {
    run('ip', 'link', 'set', 'lo', 'up')
    await connectTo(1)
    if (countFailures() !== 1) throw new Error('this kernel does not count failed connections')
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error)
  process.exit(1)
}
let turn = Promise.resolve()
process.on('message', (/** @type {Question} */ question) => void (turn = turn.then(() => answer(question))))
process.on('disconnect', () => process.exit())
process.send?.({})
