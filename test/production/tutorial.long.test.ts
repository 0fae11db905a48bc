// Follows docs/tutorial.md from a packed tarball. Its shell blocks and edits are read from the page.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { startCluster } from 'evenkeel/testing'
import { installed } from '../../src/testing/programs/find.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { lacks } from '../support/requires.js'
import { buildImage, whyNoImage } from './support/image.js'

const checkout = fileURLToPath(new URL('../..', import.meta.url))
const page = readFileSync(join(checkout, 'docs/tutorial.md'), 'utf8')

function block(holding: string): string {
  const found = [...page.matchAll(/^```\w+\n(.*?)^```/gms)].find(([, text]) => text.includes(holding))
  if (!found) throw new Error(`The tutorial has no block with "${holding}"`)
  return found[1]
}

// The tests are the steps of one story.
describe.skipIf(lacks(whyNoImage()))('the tutorial', () => {
  let folder: string, project: string
  const env = {
    ...process.env,
    PATH: `${process.env.PATH}:${dirname(installed('kubectl') ?? '')}`,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    NO_COLOR: '1',
  }
  // Until a step names a cluster of this test's, kubectl has none.
  const shell = (script: string, KUBECONFIG = '/dev/null') =>
    runProgram('sh', ['-ec', script], { cwd: project, env: { ...env, KUBECONFIG } })
  const read = (path: string) => readFileSync(join(project, path), 'utf8')

  /** Makes the change that a block shows, and returns a function that undoes it. */
  function edit(path: string, holding: string) {
    const without = (sign: string) => block(holding).replace(new RegExp(`^\\${sign}.*\n|^.`, 'gm'), '')
    const before = read(path)
    expect(before).toContain(without('+'))
    writeFileSync(
      join(project, path),
      before.replace(without('+'), () => without('-')),
    )
    return () => writeFileSync(join(project, path), before)
  }

  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'evenkeel-tutorial-'))
    project = join(folder, 'hello')
  })
  afterAll(() => rmSync(folder, { recursive: true, force: true }))

  test('init makes a project from the tarball, and npm installs it', async () => {
    await runProgram('npm', ['pack', '--ignore-scripts', '--pack-destination', folder], { cwd: checkout })
    // This stands in for npx, which would install every dependency a second time.
    const [, tarball] = /--package \.\/(\S+) evenkeel init hello/.exec(block('evenkeel init'))
    const copy = join(folder, 'npx/node_modules/evenkeel')
    mkdirSync(copy, { recursive: true })
    await runProgram('tar', ['-xf', tarball, '--strip-components=1', '-C', copy], { cwd: folder })
    symlinkSync(join(checkout, 'node_modules'), join(copy, 'node_modules'))
    await runProgram(process.execPath, [join(copy, 'dist/cli/main.js'), 'init', 'hello'], { cwd: folder })
    rmSync(join(folder, 'npx'), { recursive: true })
    expect(existsSync(join(project, '.gitignore'))).toBe(true)

    await shell('npm install')
    const manifests = () => read('deploy/manifests.yaml')
    const written = manifests()
    await shell('npm run manifests')
    expect(manifests()).toEqual(written)
  })

  test('dev runs it, and follows edits', async () => {
    const dev = spawn('sh', ['-c', block('npm run dev')], { cwd: project, env, detached: true })
    const closed = once(dev, 'close')
    // As Ctrl-C does, to the whole group.
    onTestFinished(() => (process.kill(-dev.pid, 'SIGINT'), closed))
    let said = ''
    for (const stream of [dev.stdout, dev.stderr]) stream.on('data', (text) => (said += text))
    await expect.poll(() => said, { timeout: 180_000 }).toContain('Greeting default/hello  Ready')

    const [, kubeconfig] = /export KUBECONFIG=(\S+)/.exec(said)
    expect(await shell(block('evenkeel why'), kubeconfig)).toMatch(/^Hello, world.*Ready/s)
    edit('src/controller.ts', 'shout: z.')
    edit('src/controller.ts', 'toUpperCase')
    edit('samples/greeting.yaml', 'shout: true')
    const message = () => shell(block('evenkeel why').split('\n')[0], kubeconfig)
    await expect.poll(message, { interval: 500 }).toBe('HELLO, WORLD')
    expect(said).toContain('Reloaded.')
  })

  test('its test passes', async () => {
    expect(await shell(block('npm test'))).toContain('1 passed')
  })

  test('check passes it, and finds the planted bug', async () => {
    await shell(block('npm run check'))
    onTestFinished(edit('src/controller.ts', 'randomUUID'))
    const report = await shell(`${block('npm run check').trim()} || echo "exit $?"`)
    expect(report).toContain(block('Does not converge').split('\n')[0])
    expect(report).toMatch(/extra-child: ConfigMap .*exit 1/s)
  })

  test('it deploys as two restricted replicas, and fails over', async () => {
    const starting = startCluster({ node: true })
    onTestFinished(async () => (await starting).stop())
    const [generate, build] = block('docker build').split('\n')
    await shell(generate)
    await buildImage(
      project,
      /-t (\S+)/.exec(build)[1],
      starting.then(({ node }) => node),
    )

    const { kubeconfig } = await starting
    const kubectl = (words: string) => shell(`kubectl ${words}`, kubeconfig)
    await kubectl('create namespace hello-system')
    await kubectl('label namespace hello-system pod-security.kubernetes.io/enforce=restricted')
    await shell(block('kubectl apply -k'), kubeconfig)
    const holder = () =>
      kubectl('-n hello-system get lease hello-controller -o jsonpath={.spec.holderIdentity}')
    const pods = async () => (await kubectl('-n hello-system get pods -o name')).trim().split('\n')
    expect(await pods()).toHaveLength(2)
    const first = await holder()

    await shell(block('delete pod'), kubeconfig)
    const heir = (await holder()).split('_')[0]
    expect(first).not.toContain(heir)
    // The kubelet can be slower to stop the leader than to start its replacement, which then stands by too.
    expect(await pods()).toContain(`pod/${heir}`)
    expect(await kubectl('get configmap hello -o jsonpath={.data.message}')).toBe('HELLO, WORLD')
    expect(await kubectl(`-n hello-system logs ${heir}`)).not.toMatch(/"level":"(warn|error)"/)
  })
})
