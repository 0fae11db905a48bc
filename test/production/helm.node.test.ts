import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { createClient } from 'evenkeel'
import { AgentProvider, AgentRun } from 'evenkeel/agents'
import { CronJob, Job, Lease, Namespace, Pod } from 'evenkeel/kinds'
import { applyManifests, readManifests, startCluster } from 'evenkeel/testing'
import { prepareNotebookDemo } from '../../scripts/demo/notebook.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { untilWebhooksInForce } from '../../src/testing/webhooks.js'
import { whyNoImages } from '../notebooks/support/packages.js'
import { fuseProblem, mountStandIn } from '../resctrl/support/peers.js'
import { lacks } from '../support/requires.js'
import { chart, helm, monitoring, render } from './support/chart.js'
import { buildImage, whyNoImage } from './support/image.js'
import { promtool, toolPath, whyNo } from './support/tools.js'
import { startWebhook } from './support/webhook.js'

const checkout = join(chart, '../..')
const example = (name: string) => join(checkout, 'examples/agents', name)
const patiently = { timeout: 180_000, interval: 250 }
const problem = whyNoImage() ?? whyNoImages() ?? whyNo('helm', 'promtool') ?? fuseProblem()

// The tests are the steps of one story. The controllers run in `agents`, and their work in `default`.
describe.skipIf(lacks(problem))('the chart and the image on a real node', () => {
  let starting, cluster, client, image, notebookDemo, standIn

  beforeAll(async () => {
    starting = startCluster({ node: true })
    const imageName = (await render()).pod().containers[0].image
    ;[cluster, image, notebookDemo] = await Promise.all([
      starting,
      buildImage(
        checkout,
        imageName,
        starting.then(({ node }) => node),
      ),
      starting.then(prepareNotebookDemo),
    ])
    client = createClient({ kubeconfig: cluster.kubeconfig })
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' }
    await client.create(Namespace, { metadata: { name: 'agents', labels } })
  }, 900_000)
  afterAll(async () => {
    await notebookDemo?.stop()
    if (standIn) {
      // The stand-in cannot unmount while a pod has its folder.
      await kubectl('-n kube-system delete daemonset nodes-resctrl --cascade=foreground --ignore-not-found')
      await standIn.stop()
    }
    await (await starting).stop()
  })

  const kubectl = (words: string) =>
    runProgram(cluster.programs.kubectl, [`--kubeconfig=${cluster.kubeconfig}`, ...words.split(' ')])
  const release = (verb: string, name: string, namespace: string, values: object) =>
    helm([verb, name, chart, '-n', namespace, '--wait'], values, cluster.kubeconfig)
  const logs = () => kubectl('-n agents logs deploy/agents-controllers --all-pods')
  const phaseOf = async (name: string) => (await client.get(AgentRun, name)).status?.phase
  const holder = async () =>
    (await client.get(Lease, { namespace: 'agents', name: 'agents-controllers' })).spec.holderIdentity

  test('the image adds little to its base', () => {
    expect(image.addedBytes / 2 ** 20).toBeLessThan(16)
  })

  test('after helm install, an agent run and a notebook job succeed with only the generated permissions', async () => {
    await release('install', 'agents', 'agents', { controllers: { env: { vars: notebookDemo.env } } })
    await applyManifests(cluster, [example('agent.yaml'), example('run.yaml'), ...notebookDemo.manifests])
    await expect.poll(() => phaseOf('summarise'), patiently).toBe('Succeeded')
    const notebookPhase = () => kubectl('get notebookvalidationjobs -o jsonpath={..status.phase}')
    await expect.poll(notebookPhase, patiently).toBe('Succeeded')

    expect(await logs()).not.toMatch(/forbid|"level":"error"/i)
    expect(await kubectl('-n agents exec deploy/agents-controllers -- id -u')).toBe('65532\n')
  })

  test('the Job that releases pods succeeds in a restricted namespace', async () => {
    const { spec } = await client.get(CronJob, { namespace: 'agents', name: 'agents-release-pods' })
    const metadata = { namespace: 'agents', name: 'release-now' }
    const job = await client.create(Job, { metadata, spec: spec.jobTemplate.spec })
    await expect.poll(async () => (await client.get(Job, job)).status.succeeded, patiently).toBe(1)
    await kubectl('-n agents delete job release-now')
  })

  test('under forced conflicts the log says Conflict and 409, and the run succeeds', async () => {
    // A write during the review of another comes between that one's read and its commit, so the server refuses it.
    let reviews = 0
    const statuses = { group: AgentRun.group, resources: ['agentruns/status'] }
    const webhook = await startWebhook(client, statuses, async ({ name }) => {
      if (name !== 'contested' || ++reviews > 2) return
      await client.patch(AgentRun, name, { metadata: { labels: { touched: String(reviews) } } })
    })
    onTestFinished(webhook.remove)
    await untilWebhooksInForce(cluster.kubeconfig, [])

    const [run] = readManifests([example('run.yaml')])
    await client.create(AgentRun, { ...run, metadata: { name: 'contested' } })
    await expect.poll(() => phaseOf('contested'), patiently).toBe('Succeeded')
    expect(await logs()).toMatch(/contested.*Conflict.*409/)
    expect((await client.get(AgentRun, 'contested')).metadata.labels.touched).toBe('2')
  })

  test('helm upgrade in the middle of a run loses nothing and starts nothing twice', async () => {
    // Each step asks this server for leave to end, so it sees every start.
    const starts: string[] = []
    let allow
    const allowed = new Promise((resolve) => (allow = resolve))
    const server = createServer(({ url }, response) => (starts.push(url), allowed.then(() => response.end())))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close().closeAllConnections())
    const url = `http://${await cluster.node.expose(server.address().port)}`
    const argsTemplate = ['-c', `wget -qO- "${url}/$(cut -d' ' -f1 /workspace/prompt.txt | tail -n1)"`]
    await client.patch(AgentProvider, 'shell', { spec: { argsTemplate } })
    await applyManifests(cluster, [example('workflow.yaml')])
    await expect.poll(() => starts, patiently).toEqual(['/Draft'])

    const before = await holder()
    const vars = {
      ...notebookDemo.env,
      JANGAR_CONTROLLER_CONFLICT_RETRY_ATTEMPTS: 0,
      TEXT: '$(GIT_INIT_IMAGE) $$',
    }
    const controllers = { replicas: 2, watchNamespaces: ['default'], env: { vars } }
    await release('upgrade', 'agents', 'agents', { controllers })
    await expect.poll(async () => ![before, ''].includes(await holder()), patiently).toBe(true)
    await expect.poll(() => client.list(Pod, { namespace: 'agents' }), patiently).toHaveLength(2)
    expect(await phaseOf('release-notes')).toBe('Running')

    allow()
    await expect.poll(() => phaseOf('release-notes'), patiently).toBe('Succeeded')
    expect(starts).toEqual(['/Draft', '/Check'])
    const jobs = await client.list(Job)
    expect(jobs.filter(({ metadata }) => metadata.ownerReferences[0].name === 'release-notes')).toHaveLength(
      2,
    )
    expect(await logs()).not.toMatch(/forbid|"level":"error"/i)
    const printenv = 'exec deploy/agents-controllers -- env'
    expect((await kubectl(`-n agents ${printenv}`)).split('\n')).toEqual(
      expect.arrayContaining(Object.entries(vars).map(([name, value]) => `${name}=${value}`)),
    )
  })

  const scrape = (where: string) => kubectl(`${where} -- wget -qO- http://127.0.0.1:8080/metrics`)
  const scrapeAgent = () => scrape('-n kube-system exec ds/nodes-resctrl')

  test('the DaemonSet monitors pods, with a stand-in for resctrl', async () => {
    const hostPaths = { resctrl: join(cluster.directory, 'resctrl'), nriSocket: cluster.node.nriSocket }
    standIn = await mountStandIn(hostPaths.resctrl, ['-rmids=32'], cluster.node.spawn)
    await release('install', 'nodes', 'kube-system', {
      controllers: { agents: { enabled: false }, notebooks: { enabled: false } },
      resctrl: { enabled: true, hostPaths, podPriority: true, watchNamespaces: ['agents'] },
    })
    await expect
      .poll(scrapeAgent, patiently)
      .toMatch(/^evenkeel_resctrl_llc_occupancy_bytes{namespace="agents".* [1-9]/m)
    expect(await scrapeAgent()).not.toContain('namespace="kube-system"')
    expect(await kubectl('-n kube-system logs ds/nodes-resctrl')).not.toContain('priority')
  })

  test('promtool accepts the metrics, and they have each name and label that the dashboard and the alerts use', async () => {
    const leader = (await holder()).split('_')[0]
    const scrapes = [await scrape(`-n agents exec ${leader}`), await scrapeAgent()]
    for (const text of scrapes) await promtool(['check', 'metrics'], { input: Readable.from([text]) })

    const { rules, queries } = await monitoring()
    const alerts = rules.groups.flatMap((group) => group.rules.map(({ expr }) => expr))
    for (const query of [...queries, ...alerts]) {
      const names = query.match(/\b[a-z]+(_[a-z]+)+\b(?!\()/g)
      const labels = /by \((.*?)\)/.exec(query)?.[1].split(', ') ?? []
      for (const name of names) {
        const [series] = new RegExp(`^${name}[{ ].*`, 'm').exec(scrapes.join('')) ?? []
        expect(series, name).toBeDefined()
        // Prometheus adds these three.
        for (const label of labels.filter((each) => !['namespace', 'job', 'pod'].includes(each)))
          expect(series).toMatch(new RegExp(`[{,]${label}=`))
      }
    }
  })

  test('helm uninstall leaves the CRDs and their objects', async () => {
    await runProgram(toolPath('helm'), [
      'uninstall',
      'agents',
      '-n',
      'agents',
      `--kubeconfig=${cluster.kubeconfig}`,
    ])
    expect(
      await kubectl('-n agents get deployments,roles -l app.kubernetes.io/instance=agents -o name'),
    ).toBe('')
    expect((await client.get(AgentRun, 'summarise')).metadata.deletionTimestamp).toBeUndefined()
  })
})
