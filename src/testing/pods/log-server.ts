import { createServer, type Server } from 'node:https'
import { createAuthority } from '../certificates.js'

/** A container's log, or undefined if it has not started. */
type ReadLog = (namespace: string, pod: string, container: string) => string | undefined

/** The part of the kubelet's API through which the API server reads logs. */
export function createLogServer(read: ReadLog): Server {
  return createServer(createAuthority().issue('kubelet', { hosts: ['127.0.0.1'] }), (request, response) => {
    const { pathname, searchParams } = new URL(`https://kubelet${request.url}`)
    const [, api, namespace = '', pod = '', container = ''] = pathname.split('/')
    if (api !== 'containerLogs')
      return void response.writeHead(404).end('A scripted pod has nothing but a log.')
    const log = read(namespace, pod, container)
    if (log === undefined)
      return void response.writeHead(400).end(`container "${container}" in pod "${pod}" is waiting to start`)

    const limit = (name: string) => Number(searchParams.get(name) ?? Infinity)
    const lines = log.split(/(?<=\n)/)
    const tail = lines.slice(Math.max(0, lines.length - limit('tailLines'))).join('')
    response.end(Buffer.from(tail).subarray(0, limit('limitBytes')))
  })
}
