// Debian's docker-registry on loopback, with a password.
import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Cluster, ClusterNode } from 'evenkeel/testing'
import { rootOf } from './packages.js'

const login = 'builder:registry-password'
const htpasswd = 'builder:$2b$04$abcdefghijklmnopqrstuuvMfIFKvu0UMo4ROgipiW53f9qa5YK3q\n'

export async function startRegistry(cluster: Cluster & { node: ClusterNode }) {
  const folder = join(cluster.directory, 'registry')
  const config = {
    version: '0.1',
    log: { accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: folder } },
    auth: { htpasswd: { realm: 'test', path: join(folder, 'htpasswd') } },
    http: { addr: '127.0.0.1:0', relativeurls: true },
  }
  await mkdir(folder)
  await writeFile(join(folder, 'htpasswd'), htpasswd)
  await writeFile(join(folder, 'config.yaml'), JSON.stringify(config))
  // Among the node's processes, it ends with the cluster.
  const program = join(rootOf('servers'), 'usr/bin/docker-registry')
  const server = cluster.node.spawn(program, ['serve', join(folder, 'config.yaml')])
  const port = await new Promise<number>((resolve, reject) => {
    server.on('exit', () => reject(new Error('The registry did not start')))
    createInterface(server.stderr!).on('line', (line) => {
      const [, found] = /listening on [\d.]+:(\d+)/.exec(line) ?? []
      if (found) resolve(Number(found))
    })
  })
  const host = await cluster.node.expose(port)
  const ctr = (...args: string[]) =>
    cluster.node.exec(join(cluster.directory, 'node/bin/ctr'), ['--namespace=k8s.io', 'images', ...args])

  return {
    host,
    dockerConfig: JSON.stringify({ auths: { [host]: { auth: Buffer.from(login).toString('base64') } } }),

    /** Pushes one of the node's images, and returns its name in the registry. */
    async push(image: string, name: string) {
      await ctr('push', '--local', '--plain-http', `--user=${login}`, `127.0.0.1:${port}/${name}`, image)
      return `${host}/${name}`
    },
  }
}
