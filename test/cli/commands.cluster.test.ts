import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { CapacityError, createClient, TerminalError } from 'evenkeel'
import { ConfigMap, ResourceQuota } from 'evenkeel/kinds'
import { describe, expect, inject, test } from 'vitest'
import { Greeting } from '../../examples/greeting/controller.js'
import { scratch } from '../kube/support.js'
import { emptyFinalizer, publish, Widget, widgetScene } from '../runtime/support.js'
import { startScene } from '../support/scene.js'
import { cli, greeting, inRepo, noServing, startCli, startScript } from './support.js'

const kubeconfig = inject('kubeconfig')
const kubectl = (args: string[], input?: string) =>
  execFileSync(inject('kubectl'), ['--kubeconfig', kubeconfig, ...args], { encoding: 'utf8', input })

test('crds, rbac and run take a module to production, with only the printed permissions', async () => {
  const { client, namespace } = await startScene()
  const only = ['--watch-namespace', namespace]
  kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], (await cli(['crds', greeting])).stdout)
  kubectl(['wait', '--for=condition=Established', 'crd/greetings.example.com'])
  const roles = (await cli(['rbac', greeting, '-n', namespace, ...only])).stdout
  expect(roles).not.toContain('ClusterRole')
  kubectl(['apply', '-f', '-'], roles)
  const config = JSON.parse(kubectl(['config', 'view', '--raw', '--flatten', '-o', 'json']))
  config.users[0].user = { token: kubectl(['-n', namespace, 'create', 'token', 'evenkeel-greeting']).trim() }
  config.contexts[0].context.namespace = namespace

  const run = startCli(['run', greeting, '--leader-elect', ...only, ...noServing], {
    KUBECONFIG: scratch().write('config', JSON.stringify(config)),
  })
  await client.create(Greeting, { metadata: { name: 'a' }, spec: { message: 'hi', shout: true } })
  kubectl(['-n', namespace, 'wait', '--for=condition=Ready', 'greeting/a', '--timeout=60s'])
  expect((await client.get(ConfigMap, 'a'))?.data).toEqual({ message: 'HI' })
  run.child.kill('SIGTERM')
  const { code, stderr } = await run.ended
  expect(code).toBe(0)
  expect(
    stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
      .map(({ level, msg }) => `${level} ${msg}`),
  ).toEqual([
    'info Waiting for the lease',
    'info Became the leader',
    'info Started',
    'info Shutting down',
    'info Released the lease',
  ])
})

test('why explains each way in which an object can be stuck', async () => {
  const t = await widgetScene()
  const why = async (subject: string) => {
    const { stdout, stderr } = await cli(['why', subject, '-n', t.namespace], { KUBECONFIG: kubeconfig })
    return (stdout + stderr).replaceAll(t.namespace, 'NS').replace(/ +/g, ' ')
  }
  await t.client.create(ResourceQuota, { metadata: { name: 'small' }, spec: { hard: { pods: '0' } } })
  const errors = {
    retrying: new Error('the registry is down \x1b[2J'),
    stalled: new TerminalError('no such size', { reason: 'BadSize' }),
    parked: new CapacityError('full', { pool: `${t.namespace}/small` }),
  }
  await t.add('retrying')
  expect(await why('wg/retrying')).toContain('Widget NS/retrying has not been reconciled yet')
  await t.run({
    retry: { delays: ['1h'] },
    finalizer: { ...emptyFinalizer, cleanup: () => ({ waiting: 'for the disk' }) },
    async reconcile(widget, ctx) {
      await publish(widget, ctx)
      throw errors[widget.metadata.name]
    },
  })
  await Promise.all([t.add('stalled'), t.add('parked')])
  await Promise.all([t.is('Retriable', 'retrying'), t.is('Stalled', 'stalled'), t.is('Capacity', 'parked')])
  await expect.poll(t.events).toHaveLength(2)

  expect(await why('widgets.test.evenkeel.dev/retrying')).toMatch(
    /will be retried.\n\n Last error the registry is down \[2J\n Class Retriable\n Attempts 1 spent, the last .* ago\n Next try in 5\dm.*\n Finalizers test.evenkeel.dev\/cleanup\n Children ConfigMap NS\/retrying\n Events .* ago Warning Retriable: the registry/,
  )
  expect(await why('Widget/stalled')).toMatch(
    /is Stalled.*\n\n Reason BadSize: no such size\n Class Terminal/,
  )
  expect(await why('widget/parked')).toMatch(/Waits for room in pool NS\/small\n[^]*Quota pods: 0 used of 0/)
  await t.client.delete(Widget, 'stalled')
  await t.is('for the disk', 'stalled')
  expect(await why('widget/stalled')).toMatch(
    /is being deleted[^]*for the disk[^]*Held by test.evenkeel.dev\/cleanup/,
  )
  expect(await why('widget/absent')).toBe(
    'error: There is no Widget absent in namespace NS. Check the name, or pass --namespace.\n',
  )
})

test('import --group reads the CRDs of a cluster', async () => {
  const { stdout } = await cli(['import', '--group', Widget.group, '--kubeconfig', kubeconfig])
  expect(stdout).toContain('export const Widget = evenkeel.defineKind<')
})

describe('dev', () => {
  test('`npm start` absorbs real conflicts and parks real objects, then settles and leaves nothing', async () => {
    const { code, stdout } = await startScript('scripts/demo/main.js', ['--until-settled', '--no-node']).ended
    expect(stdout).toMatch(
      /Settled: 12 of 12 Ready, 0 Stalled, [1-9]\d* conflicts absorbed, [1-9]\d* objects parked \(0 now\)\n$/,
    )
    expect(code).toBe(0)
    expect(existsSync(/KUBECONFIG=(.*)/.exec(stdout)![1]!)).toBe(false)
  })

  test('keeps away from the namespaces of a deployed copy, whatever its Lease is called', async () => {
    const [deployed, other] = await Promise.all([startScene(), startScene()])
    const { default: controller } = await import('../../examples/greeting/controller.js')
    const manager = await deployed.start(controller, {
      leaderElection: { name: 'shop', namespace: deployed.namespace, identity: 'shop-1' },
    })
    await deployed.client.create(Greeting, { metadata: { name: 'a' }, spec: { message: 'hi' } })
    await deployed.until(Greeting, 'a', 'Ready')
    const dev = ({ namespace }) =>
      cli(['dev', greeting, '--kubeconfig', kubeconfig, '--watch-namespace', namespace, '--until-settled'])

    const [beside, apart] = await Promise.all([dev(deployed), dev(other)])
    expect(beside.stderr).toContain(
      `shop-1 runs this controller already, and holds the Lease ${deployed.namespace}/shop`,
    )
    expect([beside.code, apart.code]).toEqual([2, 0])
    await manager.stop()
    expect((await dev(deployed)).code).toBe(0)
  })

  test('--until-settled exits 1 with the reasons', async () => {
    const { code, stderr } = await cli([
      'dev',
      'examples/reloader/controller.ts',
      '--no-node',
      '--until-settled',
      '--timeout',
      '1s',
      '--apply',
      scratch().write(
        'web.yaml',
        readFileSync(inRepo('examples/reloader/web.yaml'), 'utf8').split('---')[1]!,
      ),
    ])
    expect(stderr).toMatch(/Not settled after 1s.\n {2}Deployment default\/web {2}\w+/)
    expect(code).toBe(1)
  })

  test('--scripted-pods lets a whole application settle with no node', async () => {
    const example = ['examples/webapp/controller.ts', '--apply', 'examples/webapp']
    const { code, stdout } = await cli(['dev', ...example, '--scripted-pods', '--until-settled'])
    expect([code, stdout]).toEqual([0, expect.stringContaining('Settled: 1 of 1 Ready')])
  })

  test('--in-memory needs no program', async () => {
    const example = ['examples/webapp/controller.ts', '--apply', 'examples/webapp']
    const bare = { PATH: '', KUBEBUILDER_ASSETS: '', XDG_CACHE_HOME: scratch().write('not-a-folder', '') }
    const flags = ['--in-memory', '--scripted-pods', '--until-settled']
    const { code, stdout } = await cli(['dev', ...example, ...flags], bare)
    expect([code, stdout]).toEqual([0, expect.stringContaining('Settled: 1 of 1 Ready')])
  })

  test("--kubeconfig uses that cluster, and the table has a Job's own state", async () => {
    const { namespace } = await startScene()
    const { write } = scratch()
    const module = write(
      'jobs.ts',
      "import { defineController } from 'evenkeel'\nimport { Job } from 'evenkeel/kinds'\nexport default defineController(Job, { reconcile() {} })",
    )
    const spec = { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] } } }
    const job = write(
      'job.json',
      JSON.stringify({ apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace, name: 'a' }, spec }),
    )
    const flags = ['--kubeconfig', kubeconfig, '--watch-namespace', namespace, '--until-settled']
    const { code, stdout } = await cli(['dev', module, '--apply', job, ...flags])
    expect([code, stdout]).toEqual([
      0,
      expect.stringContaining(`Job ${namespace}/a  Reconciling  JobRunning`),
    ])
  })

  test('it reloads when an imported file is saved, and outlives a bad save', async () => {
    const { write } = scratch()
    const source = readFileSync(inRepo(greeting), 'utf8').replace(
      'data: { message }',
      'data: { message, mark }',
    )
    const module = write('controller.ts', `import { mark } from './mark.mjs'\n${source}`)
    write('mark.mjs', 'export const mark = "!"')
    const dev = startCli(['dev', module, '--apply', 'examples/greeting', '--no-node'])
    await dev.printed('Greeting default/hello  Ready')
    const client = createClient({ kubeconfig: /KUBECONFIG=(.*)/.exec(dev.output.stdout)![1] })
    const mark = async () => (await client.get(ConfigMap, 'hello'))?.data?.mark
    expect(await mark()).toBe('!')

    write('mark.mjs', 'export const mark = ')
    await dev.printed(/Cannot load.*mark.mjs:1.*\nSave again/)
    write('mark.mjs', 'export const mark = "?!"')
    await expect.poll(mark).toBe('?!')
    await client.close()
    dev.child.kill('SIGINT')
    expect((await dev.ended).code).toBe(0)
  })
})
