import { createServer, type Server } from 'node:https'
import { createAuthority } from '../certificates.js'
import { notStarted, type Kubelet } from './kubelet.js'

/** The part of the kubelet's API through which the API server reads logs. */
export function createLogServer(kubelet: Kubelet): Server {
  return createServer(createAuthority().issue('kubelet', { hosts: ['127.0.0.1'] }), (request, response) => {
    const { pathname, searchParams } = new URL(`https://kubelet${request.url}`)
    const [, api, namespace = '', name = '', container = ''] = pathname.split('/')
    if (api !== 'containerLogs')
      return void response.writeHead(404).end('A scripted pod has nothing but a log.')
    const log = kubelet.log({ namespace, name }, container, Object.fromEntries(searchParams))
    if (log) response.end(log)
    else response.writeHead(400).end(notStarted(name, container))
  })
}
