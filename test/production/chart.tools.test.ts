import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { crdOf, rulesFor } from 'evenkeel'
import { loadControllers } from '../../src/cli/modules.js'
import { ownPackage } from '../../src/cli/own-package.js'
import { resourcesOf } from '../../src/runtime/define/definitions.js'
import { lacks } from '../support/requires.js'
import { chart, everything, render } from './support/chart.js'
import { whyNo } from './support/tools.js'

const [on, off] = [{ enabled: true }, { enabled: false }]
const stale = 'If the code has changed, run: node scripts/chart.js'

/** Each verb on each resource that some rule allows. */
const grants = (rules) =>
  new Set(
    rules.flatMap(({ apiGroups, resources, verbs }) =>
      resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}.${apiGroups}`)),
    ),
  )

describe.skipIf(lacks(whyNo('helm')))('the chart', () => {
  test.each([
    [['agents', 'notebooks'], {}],
    [['agents'], { notebooks: off }],
    [['notebooks'], { agents: off }],
  ])(
    'running %j has the CRDs and the permissions of that code, and no more',
    async (modules, controllers) => {
      const { all, pod } = await render({ controllers })
      const code = await loadControllers(modules)
      expect(pod().containers[0].args).toEqual([
        ...['run', ...modules, '--leader-elect'],
        ...['--leader-election-id=agents-controllers', '--log-level=info'],
      ])
      expect(grants(all('ClusterRole')[0].rules), stale).toEqual(grants(rulesFor(code)))
      expect(all('Role').map(({ metadata, rules }) => [metadata.namespace, rules[0].resources])).toEqual([
        ['agents', ['leases']],
      ])
      const specs = (crds) =>
        crds.map(({ spec }) => spec).sort((a, b) => a.names.kind.localeCompare(b.names.kind))
      expect(specs(all('CustomResourceDefinition')), stale).toEqual(specs(resourcesOf(code).map(crdOf)))
    },
  )

  test('grants permissions only in the namespaces that it watches', async () => {
    const { all, pod } = await render({ controllers: { watchNamespaces: ['agents', '123'] } })
    const code = grants(rulesFor(await loadControllers(['agents', 'notebooks'])))
    const clusterWide = all('ClusterRole').flatMap(({ rules }) => rules)
    const roles = all('Role').filter(({ metadata }) => !metadata.name.endsWith('-lease'))
    expect(roles.map(({ metadata }) => metadata.namespace).sort()).toEqual(['123', 'agents'])
    for (const { rules } of roles) expect(grants([...rules, ...clusterWide])).toEqual(code)
    expect([...grants(clusterWide)].filter((grant) => /secrets|pods|jobs/.test(grant))).toEqual([])
    expect(pod().containers[0].args.slice(-2)).toEqual(['--watch-namespace=agents', '--watch-namespace=123'])
  })

  test("releases agents' pods in those namespaces, from pods that the controllers' selectors leave out", async () => {
    const { all } = await render({ controllers: { watchNamespaces: ['a', 'b'] } })
    const { metadata, spec } = all('CronJob')[0].spec.jobTemplate.spec.template
    expect(spec.containers[0].args).toEqual([
      'agent',
      'release-pods',
      '--watch-namespace=a',
      '--watch-namespace=b',
    ])
    expect(metadata.labels).not.toMatchObject(all('Deployment')[0].spec.selector.matchLabels)
    expect((await render({ controllers: { agents: off } })).all('CronJob')).toEqual([])
  })

  test('passes each variable as it was written', async () => {
    const vars = {
      ZERO: 0,
      LARGE: 2592000,
      PART: 0.5,
      NO: false,
      EMPTY: '',
      UNSET: null,
      MAP: { a: ['<b>'] },
    }
    const text = { TEXT: 'no: "x"\n{{ y }} é', DOLLAR: '$(HOME)' }
    const flags = ['--set=controllers.env.vars.SET_ZERO=0']
    const { pod } = await render({ controllers: { env: { vars: { ...vars, ...text } } } }, { flags })
    expect(Object.fromEntries(pod().containers[0].env.map(({ name, value }) => [name, value]))).toEqual({
      ...{ ZERO: '0', SET_ZERO: '0', LARGE: '2592000', PART: '0.5', NO: 'false', EMPTY: '' },
      ...{ MAP: '{"a":["<b>"]}', TEXT: text.TEXT, DOLLAR: '$$(HOME)' },
    })
  })

  test.each([
    [{}, `localhost/evenkeel:${ownPackage.version}`],
    [{ repository: 'host:5000/a/b', tag: '20250101' }, 'host:5000/a/b:20250101'],
    [{ tag: 'v1', digest: `sha256:${'a'.repeat(64)}` }, `localhost/evenkeel@sha256:${'a'.repeat(64)}`],
  ])('reads the image %j as %s', async (image, expected) => {
    expect((await render({ image })).pod().containers[0].image).toBe(expected)
  })

  test.each(['20250101', '0123', '2.0', '0'])('keeps the tag %s of --set', async (tag) => {
    const { pod } = await render({}, { flags: ['--set', `image.tag=${tag}`] })
    expect(pod().containers[0].image).toBe(`localhost/evenkeel:${tag}`)
  })

  test('takes the condition of a chart that includes it', async () => {
    expect((await render({ enabled: true })).pod()).toEqual((await render({})).pod())
  })

  test('acts on every value, and the manual lists each', async () => {
    const samples = {
      ...{ pullPolicy: 'Never', logLevel: 'debug', digest: `sha256:${'a'.repeat(64)}` },
      ...{ interval: '7s', parkedFor: '7m', imagePullSecrets: [{ name: 'x' }], from: [{ secretRef: {} }] },
      ...{ tolerations: [{ key: 'x' }], resources: { limits: { cpu: 7 } } },
      ...{ nriSocket: '/x/y', resctrl: '/x', cgroup: '/x' },
    }
    const changed = (name, value) =>
      samples[name] ??
      { boolean: !value, number: value + 1, string: 'x' }[typeof value] ??
      (Array.isArray(value) ? ['x'] : { x: 'x' })
    const leaves = (value, path) =>
      value.constructor === Object &&
      Object.keys(value).length > 0 &&
      !/^(resources|labels)$/.test(path.at(-1))
        ? Object.entries(value).flatMap(([name, inner]) => leaves(inner, [...path, name]))
        : [[path, value]]

    const manual = readFileSync(`${chart}/../../docs/chart.md`, 'utf8')
    const base = { ...everything, crds: { install: false } }
    const before = JSON.stringify((await render(base)).objects)
    for (const [path, byDefault] of leaves(parse(readFileSync(`${chart}/values.yaml`, 'utf8')), [])) {
      const present = path.reduce((within, name) => within?.[name], base) ?? byDefault
      const flags = [`--set-json=${path.join('.')}=${JSON.stringify(changed(path.at(-1), present))}`]
      expect(JSON.stringify((await render(base, { flags })).objects) !== before, path.join('.')).toBe(true)
      expect(manual).toMatch(new RegExp(`\`(${path.join('.')}|${path.slice(1).join('.')})\``))
    }
  }, 240_000)

  test("takes the values of the manual's GitOps example, and runs two replicas", async () => {
    const manual = readFileSync(`${chart}/../../docs/chart.md`, 'utf8')
    const { spec } = parse(/```yaml\n(apiVersion: argoproj[^`]*)/.exec(manual)[1])
    const { all, pod } = await render(spec.source.helm.valuesObject)
    expect([
      all('Deployment')[0].spec.replicas,
      ...pod().containers[0].env.map(({ value }) => value),
    ]).toEqual([2, '3', '200'])
  })

  test('passes --shards only when there are several', async () => {
    const flags = async (controllers) =>
      (await render({ controllers })).pod().containers[0].args.filter((arg) => arg.startsWith('--shards'))
    expect([await flags({}), await flags({ shards: 12 })]).toEqual([[], ['--shards=12']])
  })

  test('can run the node agent alone, with no permissions in the cluster', async () => {
    const values = { controllers: { agents: off, notebooks: off }, resctrl: on }
    const { objects, pod } = await render(values)
    expect(objects.map(({ kind }) => kind)).toEqual(['DaemonSet'])
    expect(pod('DaemonSet').automountServiceAccountToken).toBe(false)
  })

  test('points each ServiceMonitor at its Service, and that at its pods, under any release name', async () => {
    const { all } = await render(everything, { release: 'a'.repeat(53), namespace: 'true' })
    for (const [index, kind] of ['Deployment', 'DaemonSet'].entries()) {
      const [service, monitor, { spec }] = [all('Service')[index], all('ServiceMonitor')[index], all(kind)[0]]
      expect([service.metadata.name.length <= 63, service.metadata.namespace]).toEqual([true, 'true'])
      expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels)
      expect(spec.template.metadata.labels).toMatchObject(service.spec.selector)
      expect(monitor.spec.endpoints[0].port).toBe(service.spec.ports[0].name)
      expect(JSON.stringify(all('PrometheusRule'))).toContain(`job=\\"${service.metadata.name}\\"`)
    }
  })

  test.each([
    [{ controllers: { replicaCount: 2 } }, 'replicaCount'],
    [{ controllers: { replicas: -1 } }, 'replicas'],
    [{ controllers: { shards: 65 } }, 'shards'],
    [{ controllers: { agents: { enabled: 'false' } } }, 'enabled'],
    [{ controllers: { env: { JANGAR_CONTROLLER_CONFLICT_RETRY_ATTEMPTS: 0 } } }, 'JANGAR'],
    [{ controllers: { watchNamespaces: ['Team A'] } }, 'watchNamespaces'],
    [{ image: { repository: 'evenkeel:1' } }, 'repository'],
    [{ image: { tag: 1.1 } }, 'Put it in quotes'],
    [{ image: { tag: 2 } }, 'Put it in quotes'],
    [{ image: { tag: 0 } }, 'Put it in quotes'],
    [{ monitoring: { alerts: { parkedFor: 'half an hour' } } }, 'parkedFor'],
    [{ controllers: { agents: off, notebooks: off } }, 'Nothing would be installed'],
  ])('refuses %j', async (values, named) => {
    await expect(render(values)).rejects.toThrow(named)
  })
})
