import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { cachedPrograms } from '../../src/testing/programs/cache.js'
import { sourceOf } from '../../src/testing/programs/catalogue.js'
import { findPrograms, installed } from '../../src/testing/programs/find.js'

let folder, env, published, asked, progress

beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'programs-test-'))
  published = new Map()
  asked = []
  progress = []
  // Like GitHub, it redirects to where the file is kept.
  const mirror = createServer(({ url }, response) => {
    if (!url.startsWith('/kept/')) return void response.writeHead(302, { location: `/kept${url}` }).end()
    asked.push(basename(url))
    const content = published.get(`https://${url.slice('/kept/'.length)}`)
    response.writeHead(content ? 200 : 404).end(content)
  })
  await once(mirror.listen(0, '127.0.0.1'), 'listening')
  env = {
    PATH: join(folder, 'path'),
    XDG_CACHE_HOME: join(folder, 'cache'),
    EVENKEEL_DOWNLOAD_MIRROR: `http://127.0.0.1:${mirror.address().port}`,
  }
  return () => {
    mirror.close()
    rmSync(folder, { recursive: true })
  }
})

const find = (...names) => findPrograms(names, { env, onProgress: (line) => progress.push(line) })
const says = (word) => `#!/bin/sh\necho ${word}\n`
const output = (program) => execFileSync(program, { encoding: 'utf8' }).trim()
const sha256 = (content) => createHash('sha256').update(content).digest('hex')
const packages = () => readdirSync(dirname(cachedPrograms(env))).filter((name) => name !== 'bin')

function place(path, script) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, script, { mode: 0o755 })
  return path
}

function publish(name, content, checksums = sha256(content)) {
  const { release } = sourceOf(name, env)
  published.set(release.url, content).set(release.checksums, checksums)
}

test('KUBEBUILDER_ASSETS comes before PATH, and PATH before the cache', async () => {
  env.KUBEBUILDER_ASSETS = join(folder, 'assets')
  for (const where of [cachedPrograms(env), env.PATH, env.KUBEBUILDER_ASSETS]) {
    const etcd = place(join(where, 'etcd'), says('here'))
    expect(await find('etcd')).toEqual({ etcd })
  }
  expect([...progress, ...asked]).toEqual([])
})

test('a containerd from before NRI is passed over', () => {
  const recent = place(
    join(cachedPrograms(env), 'containerd'),
    says('containerd github.com/containerd/containerd/v2 v2.1.6'),
  )
  place(join(env.PATH, 'containerd'), says('containerd containerd.io 1.6.33 d2d5821'))
  expect(installed('containerd', env)).toBe(recent)
})

test('conda-forge comes before a download', async () => {
  const script = '#!/bin/sh\necho "$@" >"$0.args"\n/bin/mkdir -p "$5/bin"\n/bin/cp "$0" "$5/bin/kubectl"\n'
  const mamba = place(join(env.PATH, 'mamba'), script)
  expect(realpathSync((await find('kubectl')).kubectl)).toMatch(/conda\/bin\/kubectl$/)
  expect(readFileSync(`${mamba}.args`, 'utf8')).toMatch(
    /--override-channels --channel conda-forge kubernetes-client=1/,
  )
  expect(asked).toEqual([])
})

describe.runIf(process.platform === 'linux')('official releases', () => {
  test('are downloaded once, as programs or as archives', async () => {
    const { member, url } = sourceOf('etcd', env).release
    place(join(folder, 'release', member), says('etcd'))
    const archive = execFileSync('tar', ['-C', join(folder, 'release'), '-cz', '.'])
    publish('etcd', archive, `${sha256('other')}  other.zip\r\n${sha256(archive)}  ${basename(url)}\r\n`)
    publish('kubectl', says('kubectl'))

    expect(Object.values(await find('etcd', 'kubectl')).map(output)).toEqual(['etcd', 'kubectl'])
    await find('etcd', 'kubectl')
    expect(asked).toHaveLength(4)
    expect(progress).toEqual([
      expect.stringMatching(/^Downloading .*etcd/),
      expect.stringMatching(/^Downloading .*kubectl/),
    ])
  })

  test('are of the version that EVENKEEL_KUBERNETES_VERSION names, whatever is already here', async () => {
    place(join(env.PATH, 'kubectl'), says('other'))
    place(join(cachedPrograms(env), 'kubectl'), says('other'))
    env.EVENKEEL_KUBERNETES_VERSION = 'v1.31'
    await expect(find('kubectl')).rejects.toThrow('Give a whole version')
    env.EVENKEEL_KUBERNETES_VERSION = '1.31.4'
    await expect(find('kubectl')).rejects.toThrow('Check EVENKEEL_KUBERNETES_VERSION')
    publish('kubectl', says('chosen'))
    expect(output((await find('kubectl')).kubectl)).toBe('chosen')
    expect(progress.at(-1)).toContain('/v1.31.4/')
  })

  test('are refused if the checksum differs, and nothing is kept', async () => {
    publish('kubectl', says('changed'), sha256(says('kubectl')))
    await expect(find('kubectl')).rejects.toThrow('kubectl does not match its published checksum')
    publish('kubectl', says('kubectl'), '<html>Sign in</html>')
    await expect(find('kubectl')).rejects.toThrow('no checksum is published for kubectl')
    expect(packages()).toEqual([])
  })

  test('are tried when conda fails, and the error gives both causes and the fix', async () => {
    place(join(env.PATH, 'conda'), '#!/bin/sh\necho no network >&2\nexit 1\n')
    await expect(find('kubectl')).rejects.toMatchObject({
      name: 'UsageError',
      message: expect.stringMatching(/kubectl: no network; .* got the response 404.*KUBEBUILDER_ASSETS/),
    })
  })

  test('that fail get advice which can supply the program', async () => {
    const advice = (name) => find(name).catch(({ message }) => message)
    expect(await advice('runc')).toContain('or install micromamba')
    expect(await advice('containerd')).toMatch(/response 404\. Install containerd 1\.7 or later[^.]*\.$/)
    place(join(env.PATH, 'micromamba'), '#!/bin/sh\nexit 1\n')
    expect(await advice('runc')).toMatch(/KUBEBUILDER_ASSETS names\.$/)
  })

  test('can be installed by several at once', async () => {
    publish('kubectl', says('kubectl'))
    const found = await Promise.all([1, 2, 3, 4].map(() => find('kubectl')))
    expect(found.map(({ kubectl }) => output(kubectl))).toEqual(Array(4).fill('kubectl'))
    expect(packages()).toHaveLength(1)
  })

  test('are installed again after a part of the cache was deleted', async () => {
    publish('kubectl', says('kubectl'))
    rmSync(realpathSync((await find('kubectl')).kubectl))
    expect(output((await find('kubectl')).kubectl)).toBe('kubectl')
  })
})
