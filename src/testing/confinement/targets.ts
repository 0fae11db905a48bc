import { BlockList, isIP } from 'node:net'
import { hostOf } from '../../kube/http/proxy.js'

/** Where a socket leads, as the code gave it. No name has been looked up. */
export type Target = { host: string; port: number } | { path: string }

export const describeTarget = (target: Target): string =>
  'path' in target
    ? target.path
    : `${isIP(target.host) === 6 ? `[${target.host}]` : target.host}:${target.port}`

export const isServer = (target: Target, server: URL): boolean =>
  'host' in target &&
  target.host.toLowerCase() === hostOf(server) &&
  target.port === Number(server.port || (server.protocol === 'https:' ? 443 : 80))

const loopback = new BlockList()
loopback.addSubnet('127.0.0.0', 8)
loopback.addAddress('::1', 'ipv6')
// A server that listens on every address reports one of these, and a connection to them stays on the machine.
loopback.addAddress('0.0.0.0')
loopback.addAddress('::', 'ipv6')

/** A Unix socket counts too. */
export function isLoopback(target: Target): boolean {
  if ('path' in target) return true
  const family = isIP(target.host)
  if (family === 0) return target.host.toLowerCase() === 'localhost'
  return loopback.check(target.host, family === 4 ? 'ipv4' : 'ipv6')
}
