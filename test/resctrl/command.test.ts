import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { agentArguments, runAgent } from './support/agent-process.js'
import { container, pod } from './support/fake-kernel.js'
import { fakeRuntime, scratchFolder, writeTree } from './support/fake-runtime.js'

function plainFolders() {
  const folder = scratchFolder({
    'resctrl/mon_groups/': '',
    'cgroup/cgroup.controllers': '',
    'cgroup/c/cgroup.threads': '7\n',
    'empty/': '',
  })
  const at = (name: string) => join(folder, name)
  return { folder, socket: at('nri.sock'), resctrlRoot: at('resctrl'), cgroupRoot: at('cgroup') }
}

function refusal(args: string[], env = {}) {
  const paths = plainFolders()
  const options = {
    cwd: paths.folder,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    timeout: 30_000,
  } as const
  const { status, stderr } = spawnSync(process.execPath, [...agentArguments(paths), ...args], options)
  expect(status).toBe(2)
  expect(stderr).not.toMatch(/^\s+at /m)
  return stderr
}

describe('evenkeel resctrl', () => {
  test('--check names each thing that the node lacks, and passes once it has them', async () => {
    const paths = plainFolders()
    const check = (more = {}) => {
      const { status, stdout } = spawnSync(
        process.execPath,
        agentArguments({ ...paths, ...more, flags: ['--check'] }),
        { encoding: 'utf8' },
      )
      return `${stdout}exit ${status}`
    }
    expect(check({ resctrlRoot: join(paths.folder, 'empty') })).toMatch(
      /^PROBLEM NRI: .*Enable NRI.*\nPROBLEM resctrl: .*mount -t resctrl.*\nPROBLEM monitoring: .*\nok +cgroups.*\nexit 1$/,
    )
    await fakeRuntime(paths.socket)
    expect(check()).toMatch(/^ok +NRI.*\nok +resctrl.*\nPROBLEM monitoring: .*firmware[^]*exit 1$/)
    writeTree(paths.resctrlRoot, {
      'info/L3_MON/mon_features': 'llc_occupancy\n',
      'info/L3_MON/num_rmids': '64\n',
    })
    expect(check()).toMatch(/monitoring: llc_occupancy; at most 63 groups[^]*exit 0$/)
  })

  test('--per-domain adds a series for each cache domain', async () => {
    const paths = plainFolders()
    const runtime = await fakeRuntime(paths.socket)
    const agent = await runAgent({ ...paths, flags: ['--per-domain'] })
    onTestFinished(() => agent.stop('SIGKILL'))
    await (await runtime.accept()).handshake([pod('u')], [])
    await expect.poll(() => agent.metric('pod_info', 'u')).toBe(1)
    const counter = (domain) => `mon_groups/pod_u/mon_data/mon_L3_${domain}/mbm_total_bytes`
    writeTree(paths.resctrlRoot, { [counter('00')]: '5\n', [counter('10')]: '7\n' })
    expect(
      (await agent.metrics())
        .match(/^\w+bandwidth_bytes_total.*/gm)
        .map((line) => line.replace(/^evenkeel_resctrl_|namespace.*"u",?/g, '')),
    ).toEqual([
      'memory_bandwidth_bytes_total{} 12',
      'domain_memory_bandwidth_bytes_total{domain="0"} 5',
      'domain_memory_bandwidth_bytes_total{domain="10"} 7',
    ])
    // The files stay open, and must still give new values and a new domain.
    writeTree(paths.resctrlRoot, { [counter('00')]: '6\n', [counter('02')]: '100\n' })
    expect(await agent.metric('memory_bandwidth_bytes_total', 'u')).toBe(113)
  })

  test('waits for its socket, takes a root by its layout, and stops on SIGTERM', async () => {
    const paths = plainFolders()
    const agent = await runAgent(paths)
    onTestFinished(() => agent.stop('SIGKILL'))
    await expect.poll(agent.readiness).toContain('Enable NRI')

    const runtime = await fakeRuntime(paths.socket)
    await (await runtime.accept()).handshake([pod('u')], [container('c', 'u')])
    await expect.poll(() => agent.metric('pod_reconciled_containers', 'u')).toBe(1)
    writeTree(paths.resctrlRoot, { 'mon_groups/pod_u/mon_data/mon_L3_00/llc_occupancy': '4096\n' })
    expect(await agent.metrics()).toContain(
      'evenkeel_resctrl_llc_occupancy_bytes{namespace="default",pod="name-u",uid="u"} 4096',
    )
    expect(await agent.stop()).toBe(0)
  })

  test.each([
    [['--resctrl-root', 'empty'], /resctrl is not mounted at .*empty.*mount -t resctrl/],
    [['--resctrl-root', ''], /--resctrl-root is empty/],
    [['--cgroup-root', 'empty'], /Mount the host's \/sys\/fs\/cgroup/],
    [['--retry-interval', '0'], /Use 10ms or more/],
    [['--log-level', 'loud'], /Use one of debug/],
  ])('%j says what to change', (args, message) => {
    expect(refusal(args)).toMatch(message)
  })

  test('a retry interval that is no duration is refused', () => {
    expect(refusal([], { RESCTRL_RETRY_INTERVAL: 'soon' })).toMatch(
      /'soon'.*RESCTRL_RETRY_INTERVAL.*Write a duration/,
    )
  })

  test('a port that is taken ends it, with nothing left running', async () => {
    const server = createServer().listen(0, '127.0.0.1')
    onTestFinished(() => void server.close())
    await once(server, 'listening')
    expect(refusal(['--health-probe-bind-address', `127.0.0.1:${server.address().port}`])).toContain(
      'Choose another',
    )
  })
})
