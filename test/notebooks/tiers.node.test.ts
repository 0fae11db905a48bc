import { ConfigMap, PersistentVolume, PersistentVolumeClaim, Pod, Secret } from 'evenkeel/kinds'
import { createNotebookControllers, fetchExecutedNotebook, NotebookValidationJob } from 'evenkeel/notebooks'
import { faults } from 'evenkeel/testing'
import { generateKeyPairSync } from 'node:crypto'
import { chmodSync, mkdtempSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { runProgram } from '../../src/testing/programs/run.js'
import { lacks } from '../support/requires.js'
import { metric } from '../support/scene.js'
import { exhaustive } from '../support/tier.js'
import { code, job, notebook, stream, widgetsOf } from './support/documents.js'
import { startGitServer } from './support/git-server.js'
import { imageOf } from './support/images.js'
import { python, whyNoPython } from './support/python.js'
import { startPodScene } from './support/scene.js'
import { isOwnNode, registrySecret, startStage, whyNoStage } from './support/stage.js'

const login = { username: 'reader', password: 'p@ss w/ord:$HOME"' }
const apiKey = 'key-5f1d0c9a77'
const oddPath = `it's a "$HOME" $$ {x}/-n.ipynb`

/** Lists what a RUN line can see of its own container: buildah 1.28 isolates it only by chroot, which root can leave. */
const searchForCredentials = `import glob, os
print(*os.environ)
os.chroot("/tmp")
for _ in range(30): os.chdir("..")
os.chroot(".")
print(*glob.glob("/evenkeel*/*.sh"), *glob.glob("/evenkeel*/.docker*"))
`

/** A package that pip can install with no index. */
async function wheel(folder: string) {
  const files = {
    'tide_table.py': 'HIGH_WATER = 3\n',
    'tide_table-1.dist-info/METADATA': 'Metadata-Version: 2.1\nName: tide-table\nVersion: 1\n',
    'tide_table-1.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'tide_table-1.dist-info/RECORD': '',
  }
  const zip = `import json, sys, zipfile
with zipfile.ZipFile(sys.argv[1], 'w') as z:
    for name, text in json.loads(sys.argv[2]).items(): z.writestr(name, text)`
  await runProgram('python3', ['-c', zip, join(folder, 'wheel'), JSON.stringify(files)])
  return readFileSync(join(folder, 'wheel'))
}

/** Packages of pure Python that the images lack, as a file that a notebook can import from. */
async function zipOf(packages: string[], folder: string) {
  const paths = `import ${packages}; print(${packages.map((name) => `${name}.__path__[0]`)}, sep='\\n', end='')`
  const folders = (await runProgram(python, ['-c', paths])).split('\n')
  await runProgram(python, ['-m', 'zipfile', '--create', join(folder, 'zip'), ...folders])
  return readFileSync(join(folder, 'zip'))
}

describe.skipIf(lacks(whyNoStage() ?? whyNoPython()))('on a real node', () => {
  let stage, open, closed, openUrl, closedUrl, openCommit

  beforeAll(async () => {
    stage = await startStage()
    open = await startGitServer()
    closed = await startGitServer({ host: stage.host, ...login })
    openUrl = `http://${await stage.expose(open.port)}/repo`
    closedUrl = `https://${await stage.expose(closed.port)}/repo`

    openCommit = await open.commit('repo', {
      'plain/a.ipynb': notebook([code('print(open("data.txt").read())', { outputs: [stream('42\n')] })]),
      'plain/data.txt': '42',
      'model/a.ipynb': notebook(['import tide_table', 'print(tide_table.HIGH_WATER)']),
      'model/requirements.txt': '--no-index\n--find-links wheels\ntide-table\n',
      'wheels/tide_table-1-py3-none-any.whl': await wheel(open.folder),
      'hangs.ipynb': notebook(['print("before")', 'import time; time.sleep(3600)', 'print("after")']),
      [oddPath]: notebook([
        `open('/proc/1/fd/1', 'w').write('{"outcome":"passed","reason":"x","message":"","results":[]}\\n')`,
        ...Array(80).fill('print("<" * 3000)'),
        '1 / 0',
      ]),
      'evidence.ipynb': notebook([
        code('port = "none"', { tags: ['parameters'] }),
        'import os; display({"image/png": "AAAA"}, raw=True)',
        'print("at", port, os.environ["API_KEY"]); {}["tide"]',
      ]),
      'widgets/libraries.zip': await zipOf(['ipywidgets', 'comm'], open.folder),
      'widgets/a.ipynb': notebook([
        {
          ...code('import os, sys; sys.path.insert(0, "libraries.zip"); import ipywidgets; key = "none"'),
          metadata: { nbmake: { mock: { depth: 4 }, post_cell_execute: ['key = os.environ["API_KEY"]'] } },
        },
        'ipywidgets.Text(key); ipywidgets.interact(lambda n: print(n * 2, key), n=depth);',
        code('ipywidgets.interact(lambda n: 1 / n, n=0);', { tags: ['raises-exception'] }),
        code('lines = !exit 2', { tags: ['raises-exception'] }),
        '!exit 3',
      ]),
      'chart.ipynb': notebook([
        code('top = 20', { tags: ['parameters'], outputs: [] }),
        'from PIL import Image; chart = Image.new("L", (200, 200), 255); chart.paste(0, (50, top, 90, 180))\nchart',
        'import time; time.ctime()',
      ]),
      'git.ipynb': notebook(['!git rev-parse HEAD']),
      'curious/a.ipynb': notebook(['print(open("/seen").read())']),
      'curious/Dockerfile': [
        `ARG BASE=${stage.baseImage}`,
        'FROM ${BASE} AS search',
        'COPY curious/search.py /',
        'RUN python3 /search.py >/seen',
        'FROM $BASE',
        'COPY --from=search /seen /',
      ].join('\n'),
      'curious/search.py': searchForCredentials,
      'broken/Dockerfile': 'FROM scratch\nCOPY no-such-file /\n',
    })
    await closed.commit('repo', {
      Dockerfile: `ARG BASE_IMAGE=${stage.baseImage}\nFROM $BASE_IMAGE\nENV BUILT_FROM=own-dockerfile\n`,
      'a.ipynb': notebook([
        'import os; print(os.environ["BUILT_FROM"], os.environ["API_KEY"], "and", os.environ["DB_PASSWORD"])',
        `assert os.environ["API_KEY"].startswith("key-") and open("/config/region").read() == "north"`,
        '!grep -rs "p@ss[ ]" /workspace /evenkeel* /tmp /proc/[0-9]*/environ /proc/[0-9]*/cmdline | wc -l',
      ]),
    })
  })
  afterAll(() => Promise.all([open?.stop(), closed?.stop(), stage?.stop()]))

  async function start() {
    const scene = await startPodScene(stage)
    const { client } = scene
    const secret = (name, stringData, type?) =>
      client.create(Secret, { metadata: { name }, stringData, type })
    await secret(
      registrySecret,
      { '.dockerconfigjson': stage.dockerConfig },
      'kubernetes.io/dockerconfigjson',
    )
    const manager = await scene.start(createNotebookControllers(stage.options), { clock: undefined })

    /** Any attempt that is spent ends the wait, so that a test fails with its cause. */
    async function run(name: string, spec) {
      await client.create(
        NotebookValidationJob,
        job(name, { ...spec, podConfig: { containerImage: stage.image, ...spec.podConfig } }),
      )
      let status
      const ended = async () => {
        status = (await client.get(NotebookValidationJob, name)).status
        return status?.retryCount > 0 || (status?.completionTime && !status.conditions.some(isReconciling))
      }
      await expect.poll(ended, { timeout: 380_000, interval: 300 }).toBeTruthy()
      return status
    }
    return { ...scene, manager, secret, run }
  }
  const isReconciling = ({ type }) => type === 'Reconciling'
  const from = (path: string, git = {}) => ({ git: { url: openUrl, ref: 'main', ...git }, path })

  test('a job compares pictures, excuses its own clock, and fails against a golden copy that never ran', async () => {
    const { client, run } = await start()
    const notebook = from('chart.ipynb')
    const cleared = await run('cleared', { notebook, goldenNotebook: notebook })
    expect(cleared).toMatchObject({ phase: 'Failed', message: expect.stringContaining('never run') })

    const { content } = await fetchExecutedNotebook(client, 'cleared')
    await open.commit('golden', { 'chart.ipynb': content })
    const goldenNotebook = from('chart.ipynb', { url: openUrl.replace(/repo$/, 'golden') })
    const [same, changed] = await Promise.all([
      run('same', { notebook, goldenNotebook }),
      run('changed', { notebook, goldenNotebook, parameters: { top: 60 } }),
    ])
    expect(same).toMatchObject({ phase: 'Succeeded', comparisonResult: { matchedCells: 3 } })
    expect(changed).toMatchObject({
      phase: 'Failed',
      comparisonResult: {
        diffs: [{ cellIndex: 1, diff: expect.stringContaining('differs at x 44-96, y 14-66') }],
      },
    })
  })

  // Each variant builds two images.
  test.each(['with a 409 for a third of status writes', ...(exhaustive ? ['with no conflicts'] : [])])(
    'the three tiers pass %s',
    async (variant) => {
      const { client, proxy, manager, namespace, secret, run } = await start()
      const writes = new Map<string, number>()
      const everyThird = ({ verb, subresource, name }) => {
        if (verb !== 'apply' || subresource !== 'status' || !variant.includes('409')) return false
        writes.set(name, (writes.get(name) ?? 0) + 1)
        return writes.get(name)! % 3 === 1
      }
      const conflicts = proxy.inject(everyThird, faults.conflict())
      await secret('git', { ...login, 'ca.crt': closed.ca })
      await secret('api', { API_KEY: apiKey })
      await secret('db', { password: 'hunter2-hunter2' })
      await client.create(ConfigMap, { metadata: { name: 'config' }, data: { region: 'north' } })

      const tiers = await Promise.all([
        run('plain', {
          notebook: from('plain/a.ipynb'),
          goldenNotebook: from('plain/a.ipynb', { ref: openCommit }),
        }),
        run('built', {
          notebook: from('model/a.ipynb'),
          podConfig: { buildConfig: { enabled: true, baseImage: stage.baseImage } },
        }),
        run('private', {
          notebook: from('a.ipynb', { url: closedUrl, credentialsSecret: 'git' }),
          podConfig: {
            buildConfig: { enabled: true },
            credentials: ['api'],
            env: [{ name: 'DB_PASSWORD', valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } }],
            volumes: [{ name: 'config', configMap: { name: 'config' } }],
            volumeMounts: [{ name: 'config', mountPath: '/config' }],
          },
        }),
      ])

      for (const status of tiers)
        expect(status, status.message).toMatchObject({ phase: 'Succeeded', retryCount: 0 })
      const [plain, built, secretive] = tiers
      expect(plain.comparisonResult).toMatchObject({ result: 'matched', matchedCells: 1 })
      expect(built.results[1]).toMatchObject({ cellIndex: 1, status: 'Success', output: '3\n' })
      expect(built.buildStatus).toMatchObject({ phase: 'Complete', commit: openCommit })
      expect(built.buildStatus.imageReference).toMatch(/-built@sha256:[0-9a-f]{64}$/)
      expect(secretive.results.map(({ output }) => output?.trim())).toEqual([
        'own-dockerfile *** and ***',
        undefined,
        '0',
      ])

      const pods = await client.list(Pod, { namespace })
      const visible = JSON.stringify([pods, tiers, await client.logs(secretive.validationPodName)])
      for (const value of ['p@ss w', apiKey, 'hunter2']) expect(visible).not.toContain(value)
      const counted = await metric(manager, 'notebook_validation_reconciliation_errors_total', {
        type: 'conflict',
      })
      expect(counted).toBe(conflicts.hits)
      expect(conflicts.hits >= 6).toBe(variant.includes('409'))
    },
  )

  test("a RUN line finds none of the registry's credentials, though its images need them", async () => {
    const { client, run } = await start()
    const status = await run('curious', {
      notebook: from('curious/a.ipynb'),
      podConfig: { buildConfig: { enabled: true, dockerfile: 'curious/Dockerfile' } },
    })
    expect(status, status.message).toMatchObject({ phase: 'Succeeded', retryCount: 0 })
    const seen = status.results[0].output
    expect(seen).toContain('PATH')
    expect(seen).not.toMatch(/dockerconfigjson|auths|REGISTRY_AUTH_FILE/)
    const { spec } = await client.get(Pod, 'curious-build-build-pod')
    const withCredentials = [...spec.initContainers, ...spec.containers].filter(({ volumeMounts }) =>
      volumeMounts.some(({ name }) => name === 'evenkeel-registry'),
    )
    expect(withCredentials.map(({ name }) => name)).toEqual(['step-pull', 'step-push'])
  })

  test('each way to fail names its cause, and spends no retry', async () => {
    const { run } = await start()
    const [raises, noRef, noFile, noPython, build, noBase] = await Promise.all([
      run('raises', { notebook: from(oddPath) }),
      run('no-ref', { notebook: from('a.ipynb', { ref: `no'such"branch` }) }),
      run('no-file', { notebook: from('missing.ipynb') }),
      run('no-python', {
        notebook: from('plain/a.ipynb'),
        podConfig: { containerImage: isOwnNode ? imageOf('git') : 'busybox:1' },
      }),
      run('build', {
        notebook: from('plain/a.ipynb'),
        podConfig: { buildConfig: { enabled: true, dockerfile: 'broken/Dockerfile' } },
      }),
      run('no-base', {
        notebook: from('plain/a.ipynb'),
        podConfig: { buildConfig: { enabled: true, baseImage: stage.baseImage.replace(/:\w+$/, ':absent') } },
      }),
    ])
    const failed = (message: RegExp) => ({
      phase: 'Failed',
      retryCount: 0,
      message: expect.stringMatching(message),
    })
    expect(raises).toMatchObject(failed(/^Cell 81 failed: ZeroDivisionError/))
    expect(raises.results).toHaveLength(82)
    expect(noRef).toMatchObject(failed(/couldn't find remote ref no'such"branch/))
    expect(noFile).toMatchObject(failed(/missing.ipynb: No such file/))
    expect(noPython).toMatchObject(failed(/python3 on its PATH/))
    expect(build).toMatchObject(failed(/failed in step build: [^]*no-such-file/))
    // The registry tells only the step with credentials that the image does not exist.
    expect(noBase).toMatchObject(failed(/failed in step build: [^]*manifest unknown/))
    expect(build.buildStatus).toMatchObject({ phase: 'Failed', completionTime: expect.any(String) })
    expect(build.validationPodName).toBeUndefined()
  })

  test('a run that is stopped at its deadline names the cell that hung', async () => {
    const { client, run } = await start()
    const ended = run('hangs', { notebook: from('hangs.ipynb') })
    const log = () => client.logs('hangs-validation').catch(() => '')
    await expect.poll(log, { timeout: 300_000, interval: 300 }).toContain('Cell 0: Success')
    // A short timeout in the spec would race with the kernel's start.
    await client.patch(Pod, 'hangs-validation', { spec: { activeDeadlineSeconds: 1 } })

    const status = await ended
    expect(status).toMatchObject({
      phase: 'Failed',
      message: expect.stringMatching(/timeout.*Cell 1 was still/),
    })
    expect(status.results.map((result) => result.status)).toEqual(['Success', 'Failure', 'Skipped'])
    const { content } = await fetchExecutedNotebook(client, 'hangs')
    expect(JSON.parse(content).cells[0].outputs).toMatchObject([{ text: ['before\n'] }])
  })

  test.runIf(isOwnNode)('a failed job keeps its evidence, in its log or on a claim', async () => {
    const { client, namespace, secret, run } = await start()
    await secret('api', { API_KEY: apiKey })
    const disk = mkdtempSync(join(open.folder, 'disk-'))
    chmodSync(disk, 0o777)
    const storage = { accessModes: ['ReadWriteOnce'], storageClassName: '' }
    await client.create(PersistentVolume, {
      metadata: { name: namespace },
      spec: { ...storage, capacity: { storage: '1Gi' }, hostPath: { path: disk } },
    })
    await client.create(PersistentVolumeClaim, {
      metadata: { name: 'results' },
      spec: { ...storage, volumeName: namespace, resources: { requests: { storage: '1Gi' } } },
    })
    const spec = {
      notebook: from('evidence.ipynb'),
      parameters: { port: '$(API_KEY) $$' },
      podConfig: { credentials: ['api'] },
    }
    const [logged, claimed, git, widgets] = await Promise.all([
      run('logged', spec),
      run('claimed', { ...spec, output: { claimName: 'results', path: 'runs/a.ipynb' } }),
      run('git', { notebook: from('git.ipynb') }),
      run('widgets', {
        notebook: from('widgets/a.ipynb'),
        podConfig: spec.podConfig,
        validationConfig: { strictMode: true },
      }),
    ])

    expect(git.results[0].output.trim()).toBe(openCommit)
    const evidence = /at \$\(API_KEY\) \$\$ \*\*\*\n[^]*Traceback[^]*KeyError: 'tide'/
    expect(logged).toMatchObject({
      phase: 'Failed',
      commit: openCommit,
      results: [{}, {}, { output: expect.stringMatching(evidence) }],
    })
    expect(await client.logs('logged-validation')).toMatch(evidence)

    const fetch = (name) =>
      runProgram(process.execPath, [
        'dist/cli/main.js',
        'notebook',
        'fetch',
        name,
        '-n',
        namespace,
        '--kubeconfig',
        stage.kubeconfig,
      ])
    for (const text of [await fetch('logged'), readFileSync(join(disk, 'runs/a.ipynb'), 'utf8')]) {
      expect(JSON.parse(text).cells[2].outputs).toMatchObject([{ data: { 'image/png': 'AAAA' } }])
      expect(text).not.toContain(apiKey)
    }
    expect(widgets.message).toBe('Cell 4 failed: ShellCommandError: The command ended with exit code 3.')
    const state = JSON.stringify(widgetsOf(JSON.parse(await fetch('widgets'))))
    expect(state).toContain('8 ***')
    expect(state).not.toContain(apiKey)
    expect(claimed.executedNotebook).toEqual({ claimName: 'results', path: 'runs/a.ipynb' })
    await expect(fetch('claimed')).rejects.toThrow('runs/a.ipynb on the claim results')
    await client.delete(Pod, 'logged-validation')
    await expect(fetch('logged')).rejects.toThrow('is gone or incomplete')
  })

  test.runIf(isOwnNode)('clones over SSH, but only from a host whose key is known', async () => {
    const { client, secret, run } = await start()
    const keys = {}
    for (const name of ['host', 'user']) {
      const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
      const { x, y } = privateKey.export({ format: 'jwk' })
      const point = Buffer.concat([Buffer.of(4), Buffer.from(x, 'base64url'), Buffer.from(y, 'base64url')])
      const fields = [Buffer.from('ecdsa-sha2-nistp256'), Buffer.from('nistp256'), point]
      const wire = Buffer.concat(fields.flatMap((field) => [Buffer.of(0, 0, 0, field.length), field]))
      keys[name] = privateKey.export({ type: 'sec1', format: 'pem' })
      keys[`${name}.pub`] = `ecdsa-sha2-nistp256 ${wire.toString('base64')}`
    }
    await secret('sshd', keys)
    const options = ['HostKey=/keys/host', 'AuthorizedKeysFile=/keys/user.pub', 'StrictModes=no']
    await client.create(Pod, {
      metadata: { name: 'sshd' },
      spec: {
        containers: [
          {
            name: 'sshd',
            image: imageOf('servers'),
            command: [
              '/usr/sbin/sshd',
              '-D',
              '-e',
              '-f',
              '/dev/null',
              ...options.flatMap((each) => ['-o', each]),
            ],
            volumeMounts: ['keys', 'repo'].map((name) => ({ name, mountPath: `/${name}` })),
          },
        ],
        volumes: [
          { name: 'keys', secret: { secretName: 'sshd', defaultMode: 0o400 } },
          { name: 'repo', hostPath: { path: join(open.folder, 'repo') } },
        ],
      },
    })
    await expect
      .poll(() => client.logs('sshd').catch(() => ''), { interval: 300 })
      .toContain('Server listening')
    const address = async () => (await client.get(Pod, 'sshd')).status.podIP
    await expect.poll(address).toBeDefined()
    const host = await address()

    // As pasted on Windows: CRLF, and no end to the last line.
    const key = { 'ssh-privatekey': keys.user.trim().replaceAll('\n', '\r\n') }
    await secret('known', { ...key, known_hosts: `${host} ${keys['host.pub']}` })
    await secret('impostor', { ...key, known_hosts: `${host} ${keys['user.pub']}` })
    const [known, impostor] = await Promise.all(
      ['known', 'impostor'].map((name) =>
        run(name, {
          notebook: from('plain/a.ipynb', { url: `ssh://root@${host}/repo`, credentialsSecret: name }),
        }),
      ),
    )
    expect(known, known.message).toMatchObject({ phase: 'Succeeded' })
    expect(impostor).toMatchObject({
      phase: 'Failed',
      message: expect.stringContaining('Host key verification failed'),
    })
  })
})
