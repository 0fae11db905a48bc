import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { request } from 'node:https'
import { text } from 'node:stream/consumers'
import { defineResource } from 'evenkeel'
import { inject } from 'vitest'
import { z } from 'zod'

/** A resource in a group of its own, so that tests can share a cluster. */
export function caches(change = {}, old = {}) {
  const port = { name: z.string(), number: z.int() }
  const Cache = defineResource({
    group: `${randomBytes(4).toString('hex')}.test.evenkeel.dev`,
    version: 'v1',
    kind: 'Cache',
    spec: z.object({
      replicas: z.int().min(0),
      zone: z
        .string()
        .regex(/^[a-z]+$/)
        .optional(),
      tls: z.object({ secret: z.string().optional(), minVersion: z.string().optional() }).optional(),
      ports: z
        .array(z.object({ ...port, public: z.boolean().optional() }))
        .meta({ listMapKeys: ['name'] })
        .optional(),
      peers: z.array(z.object({ host: z.string(), weight: z.int().optional() })).optional(),
      extra: z.record(z.string(), z.unknown()).optional(),
    }),
    status: z.object({ readyReplicas: z.int(), leader: z.string() }),
    versions: {
      v1alpha1: {
        spec: z.object({
          size: z.int(),
          legacy: z.string().optional(),
          tlsSecret: z.string().optional(),
          ports: z
            .array(z.object(port))
            .meta({ listMapKeys: ['name'] })
            .optional(),
          peers: z.array(z.string()).optional(),
        }),
        status: z.object({ ready: z.int() }),
        up: ({ spec: { size, tlsSecret, ports, peers }, status }) => ({
          spec: {
            replicas: size,
            ports,
            tls: tlsSecret === undefined ? undefined : { secret: tlsSecret },
            peers: peers?.map((host) => ({ host })),
          },
          status: { readyReplicas: status.ready },
        }),
        down: ({ spec: { replicas, tls, ports, peers }, status }) => ({
          spec: { size: replicas, ports, tlsSecret: tls?.secret, peers: peers?.map(({ host }) => host) },
          status: { ready: status.readyReplicas },
        }),
        ...old,
      },
      v1beta1: {},
    },
    ...change,
  })
  return { Cache, Alpha: atVersion(Cache, 'v1alpha1'), Beta: atVersion(Cache, 'v1beta1') }
}

export const atVersion = ({ group, kind, plural, namespaced }, version: string) => ({
  ...{ group, kind, plural, namespaced, version },
  apiVersion: `${group}/${version}`,
})

/** One request to a webhook server on loopback. */
export async function call(url: string, body?: string | Buffer, options = {}) {
  const sent = request(url, { method: 'POST', rejectUnauthorized: false, agent: false, ...options })
  sent.on('error', () => {}).end(body)
  const [response] = await once(sent, 'response')
  const certificate = response.socket.getPeerX509Certificate()
  return { code: response.statusCode, headers: response.headers, certificate, text: await text(response) }
}

export const admissionReview = (request: object) =>
  JSON.stringify({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: { uid: 'u1', operation: 'CREATE', ...request },
  })

/** Runs kubectl in a scene's namespace. Resolves to `allowed`, or to its complaint. */
export function kubectlIn({ kubeconfig, namespace }) {
  return async (words: string, input?: object) => {
    const flags = [`--kubeconfig=${kubeconfig}`, `--namespace=${namespace}`, '--cache-dir=']
    const child = spawn(inject('kubectl'), [...flags, ...words.split(' ')], {
      stdio: ['pipe', 'ignore', 'pipe'],
    })
    child.stdin.on('error', () => {}).end(input && JSON.stringify(input))
    const [[code], errors] = await Promise.all([once(child, 'close'), text(child.stderr)])
    return code === 0 ? 'allowed' : errors
  }
}
