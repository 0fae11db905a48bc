import { execFileSync } from 'node:child_process'
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { labelSelector, podTemplateSpec, quantity } from 'evenkeel/schemas'
import { installCrds } from 'evenkeel/testing'
import { expect, inject, test } from 'vitest'
import { z } from 'zod'
import { startScene } from '../support/scene.js'

const definition = {
  group: 'test.evenkeel.dev',
  version: 'v1',
  kind: 'Fleet',
  spec: z.object({
    replicas: z.int().default(0),
    selector: labelSelector,
    template: podTemplateSpec,
    size: quantity.default('1Gi'),
  }),
  status: z.object({ replicas: z.int(), selector: z.string(), size: quantity }),
  scale: { spec: '.spec.replicas', status: '.status.replicas', selector: '.status.selector' },
}

test('a pod template goes through a resource into a child whole, and the resource can be scaled', async () => {
  const Fleet = defineResource(definition)
  const t = await startScene()
  await t.start(
    defineController(Fleet, {
      owns: [Deployment],
      async reconcile({ metadata: { name }, spec: { size, ...spec } }, ctx) {
        await ctx.apply(Deployment, { metadata: { name }, spec })
        return { status: { replicas: spec.replicas, size } }
      },
    }),
  )
  const term = {
    topologyKey: 'zone',
    labelSelector: { matchExpressions: [{ key: 'a', operator: 'Exists' }] },
  }
  const container = {
    name: 'app',
    image: 'x',
    env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 's', key: 'k' } } }],
    readinessProbe: { httpGet: { port: 'http', httpHeaders: [{ name: 'A', value: 'b' }] } },
    lifecycle: { preStop: { exec: { command: ['true'] } } },
  }
  const pod = {
    containers: [container],
    volumes: [{ name: 'v', nfs: { server: 's', path: '/' } }],
    tolerations: [{ operator: 'Exists' }],
    affinity: {
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: term }],
      },
    },
    hostAliases: [{ ip: '127.0.0.1', hostnames: ['a'] }],
  }
  const labels = { app: 'a' }
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod }, size: 2 }
  await expect(
    t.client.create(Fleet, { metadata: { name: 'a' }, spec: { ...spec, size: '1GB' } }),
  ).rejects.toThrow('spec.size')
  await t.client.create(Fleet, { metadata: { name: 'a' }, spec })
  await t.until(Fleet, 'a', 'Ready')
  expect((await t.client.get(Deployment, 'a')).spec.template.spec).toMatchObject(pod)

  execFileSync(inject('kubectl'), [
    '--kubeconfig',
    t.kubeconfig,
    '-n',
    t.namespace,
    'scale',
    'fleet/a',
    '--replicas=1',
  ])
  await t.until(Fleet, 'a', 'Ready')
  expect((await t.client.get(Fleet, 'a')).status).toMatchObject({ replicas: 1, size: '2' })
})

test('a pod template keeps a field that it does not know, at any depth', async () => {
  const Later = defineResource({ ...definition, kind: 'Later', scale: undefined, spec: podTemplateSpec })
  const t = await startScene()
  await installCrds(t, [Later])
  const withMore = (value) => {
    if (Array.isArray(value)) return value.map(withMore)
    if (typeof value !== 'object') return value
    return { ...Object.fromEntries(Object.entries(value).map(([k, v]) => [k, withMore(v)])), more: 1 }
  }
  const spec = withMore({
    metadata: {},
    spec: {
      containers: [
        {
          name: 'a',
          env: [{ name: 'A', valueFrom: { secretKeyRef: { key: 'k' }, fieldRef: { fieldPath: 'p' } } }],
          envFrom: [{ secretRef: {} }],
          ports: [{ containerPort: 1 }],
          resources: { claims: [{ name: 'c' }] },
          startupProbe: { grpc: { port: 1 }, exec: {}, tcpSocket: { port: 1 } },
        },
      ],
      volumes: [{ name: 'v', emptyDir: {}, configMap: { items: [{ key: 'k', path: 'p' }] }, secret: {} }],
      tolerations: [{}],
      affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'k' }] } },
    },
  })
  const stored = await t.client.create(Later, { metadata: { name: 'a' }, spec })
  expect(Later.parse(stored).spec).toEqual(spec)
})

test.each([
  [{ spec: '.spec.replica' }, 'names .spec.replica, which is not in the schema'],
  [{ status: '.status.selector' }, 'which is not of type integer'],
  [{ spec: 'replicas' }, 'Write a path like .spec.replicas'],
  [{ selector: '.spec.selector' }, 'Declare it there as z.string()'],
])('a wrong scale path is refused: %j', (paths, message) => {
  expect(() => defineResource({ ...definition, scale: { ...definition.scale, ...paths } })).toThrow(message)
})
