import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { request } from 'node:https'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { promisify } from 'node:util'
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
