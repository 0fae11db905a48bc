import { execFile, spawn, spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { request } from 'node:https'
import { basename } from 'node:path'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { onTestFinished } from 'vitest'
import { parse } from 'yaml'

export const run = promisify(execFile)

/** A client with no retries and no opinions, to see exactly what is on the wire. */
export function wire(kubeconfig, headers = {}) {
  const { clusters, users } = parse(readFileSync(kubeconfig, 'utf8'))
  const [{ cluster }] = clusters
  const [{ user }] = users
  const decode = (data) => data && Buffer.from(data, 'base64')
  const open = (method, path, body?, type = 'application/json') =>
    new Promise((resolve, reject) => {
      const options = {
        method,
        agent: false,
        ca: decode(cluster['certificate-authority-data']),
        cert: decode(user['client-certificate-data']),
        key: decode(user['client-key-data']),
        headers: {
          ...headers,
          'content-type': type,
          ...(user.token && { authorization: `Bearer ${user.token}` }),
        },
      }
      request(cluster.server + path, options, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body))
    })
  return {
    async send(method, path, body?, type?) {
      const response = await open(method, path, body, type)
      const content = await text(response)
      const isJson = response.headers['content-type'] === 'application/json'
      return {
        code: response.statusCode,
        headers: response.headers,
        body: isJson ? JSON.parse(content) : content,
      }
    },
    async watch(path) {
      const response = await open('GET', `${path}?watch=true`)
      const watch = {
        events: [],
        state: 'open',
        names: () => watch.events.map(({ object }) => object.metadata.name),
      }
      createInterface(response)
        .on('line', (line) => watch.events.push(JSON.parse(line)))
        .on('error', () => {})
      response.on('end', () => (watch.state = 'ended')).on('error', () => (watch.state = 'broken'))
      return watch
    },
  }
}

/** Starts caller.js as the leader of a process group, and waits for its cluster. */
export async function startCaller(options, { root = '.', env = process.env } = {}) {
  const child = spawn(process.execPath, [`${root}/test/testing/caller.js`, JSON.stringify(options)], {
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit'],
    env,
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  for await (const line of createInterface(child.stdout)) return { child, ...JSON.parse(line) }
  throw new Error('The caller ended without a cluster')
}

/** What /proc says of a process in one file or link, or nothing if it has ended. */
function about(pid, name, read = readFileSync) {
  try {
    return String(read(`/proc/${pid}/${name}`))
  } catch {
    return ''
  }
}

/** All that the machine holds of the cluster in this directory. */
export function traces(directory) {
  const id = basename(directory)
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name))
  const belongs = (pid) => (about(pid, 'cwd', readlinkSync) + about(pid, 'cgroup')).includes(id)
  const cgroups = spawnSync('find', ['/sys/fs/cgroup', '-name', id, '-prune'], { encoding: 'utf8' }).stdout
  return {
    directory: existsSync(directory),
    processes: pids
      .filter(belongs)
      .map((pid) => about(pid, 'comm').trim())
      .filter(Boolean),
    mounts: pids.some((pid) => about(pid, 'mountinfo').includes(id)),
    cgroups: cgroups !== '',
  }
}

export const noTraces = { directory: false, processes: [], mounts: false, cgroups: false }
