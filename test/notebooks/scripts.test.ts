import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { readPodFiles, runnerFolder } from '../../src/notebooks/runner/assets.js'
import { scriptText } from '../../src/git/scripts.js'
import { cloneFailure } from '../../src/notebooks/decide/progress.js'
import { startGitServer } from './support/git-server.js'

const root = mkdtempSync(join(tmpdir(), 'evenkeel-scripts-'))
afterAll(() => rmSync(root, { recursive: true }))

function folderWith(files: Record<string, string> = {}) {
  const folder = mkdtempSync(join(root, 'f-'))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  return folder
}

const script = (name: string, args: string[], env = {}) =>
  shell([join(runnerFolder, '..', name), ...args], env)

async function shell(args: string[], env = {}) {
  const child = spawn('sh', args, {
    env: { PATH: process.env.PATH, TMPDIR: root, ...env },
  })
  const [[code], ...said] = await Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)])
  return { code, said: said.join('').trim() }
}

test("the runner and the scripts fill at most a quarter of a ConfigMap's 1 MiB", () => {
  expect(Buffer.byteLength(JSON.stringify(readPodFiles()))).toBeLessThan(2 ** 18)
})

describe('fetch.sh', () => {
  const login = { username: 'reader', password: `p@ss w/ord:$HOME'"\\n` }
  let open, closed, first, second

  beforeAll(async () => {
    open = await startGitServer()
    closed = await startGitServer({ host: '127.0.0.1', ...login })
    first = await open.commit('repo', { word: 'first' })
    await open.git('repo', 'tag', '--annotate', '--message=One', 'v1')
    await open.git('repo', 'branch', `it's/"$odd";`)
    second = await open.commit('repo', { word: 'second' })
    await closed.commit('repo', { word: 'private' })
  })
  afterAll(() => Promise.all([open.stop(), closed.stop()]))

  /** What was checked out, or else how the controller sorts the failure. */
  async function fetch(url: string, ref: string, secret?: Record<string, string>) {
    const folder = folderWith()
    const env = { COMMIT_FILE: join(folder, 'commit') }
    const { code, said } = await shell(
      ['-c', scriptText('fetch'), 'sh', url, ref, folder, secret ? folderWith(secret) : ''],
      env,
    )
    if (code !== 0) return cloneFailure('Clone', code, said)
    return Object.fromEntries(
      ['word', 'commit'].map((name) => [name, readFileSync(join(folder, name), 'utf8')]),
    )
  }
  const openUrl = (name = 'repo') => `http://127.0.0.1:${open.port}/${name}`
  const closedUrl = () => `https://127.0.0.1:${closed.port}/repo`
  const failure = (state: string, cause: string) => ({ state, message: expect.stringContaining(cause) })

  test('takes a branch, a tag, and a commit in full or in short', async () => {
    expect(await fetch(openUrl(), 'main')).toEqual({ word: 'second', commit: second })
    for (const ref of ['v1', first, first.slice(0, 8), `it's/"$odd";`])
      expect(await fetch(openUrl(), ref), ref).toEqual({ word: 'first', commit: first })
  })

  test('gives a password or a token over HTTPS', async () => {
    const trusted = { 'ca.crt': closed.ca, username: 'reader\n' }
    for (const secret of [{ password: login.password }, { token: `${login.password}\r\n` }])
      expect(await fetch(closedUrl(), 'main', { ...trusted, ...secret })).toMatchObject({ word: 'private' })
  })

  test('what cannot get better is final', async () => {
    expect(await fetch(openUrl('other'), 'main')).toMatchObject(failure('failed', 'not found'))
    expect(await fetch(openUrl(), 'nope')).toMatchObject(failure('failed', 'remote ref nope'))
    expect(await fetch(openUrl(), 'abcdef12')).toMatchObject(failure('failed', 'no commit abcdef12'))
    expect(await fetch(closedUrl(), 'main', { user: 'x' })).toMatchObject(
      failure('failed', 'password or token'),
    )
    expect(await fetch('ssh://127.0.0.1:1/repo', 'main', { 'ssh-privatekey': 'x' })).toMatchObject(
      failure('failed', 'no known_hosts'),
    )
  })

  test('a lost network, a refused password and an unknown certificate are retried', async () => {
    const gone = await startGitServer()
    await gone.stop()
    for (const ref of ['main', first])
      expect(await fetch(`http://127.0.0.1:${gone.port}/repo`, ref)).toMatchObject(failure('lost', 'connect'))
    expect(await fetch(closedUrl(), 'main', { 'ca.crt': closed.ca, token: 'old' })).toMatchObject(
      failure('lost', 'Authentication failed'),
    )
    expect(await fetch(closedUrl(), 'main', login)).toMatchObject(failure('lost', 'certificate'))
  })
})

describe('prepare.sh', () => {
  const defaults = {
    DOCKERFILE: '',
    REQUIREMENTS: '',
    PREFER_DOCKERFILE: 'false',
    NEED_REQUIREMENTS: 'false',
  }

  test.each([
    [['a b/r.txt', 'r.txt'], {}, 'generated', 'a b/r.txt'],
    [['r.txt', '-mine.txt'], { REQUIREMENTS: '-mine.txt' }, 'generated', '-mine.txt'],
    [[], {}, 'generated', ''],
    [['Containerfile'], {}, 'Containerfile', false],
    [['Dockerfile', 'r.txt'], {}, 'generated', 'r.txt'],
    [['Dockerfile', 'r.txt'], { PREFER_DOCKERFILE: 'true' }, 'Dockerfile', false],
    [['Dockerfile', 'ci/Other', 'r.txt'], { DOCKERFILE: 'ci/Other' }, 'ci/Other', false],
  ])('with %j and %j, builds from %s', async (names, settings, dockerfile, requirements) => {
    const [source, plan] = [folderWith(Object.fromEntries(names.map((name) => [name, name]))), folderWith()]
    await script('prepare.sh', [source, plan, 'a b/r.txt', 'r.txt'], { ...defaults, ...settings })
    const chosen = readFileSync(join(plan, 'Containerfile'), 'utf8')
    expect(chosen.includes('ARG BASE_IMAGE') ? 'generated' : chosen).toBe(dockerfile)
    const noted = join(plan, 'requirements')
    expect(existsSync(noted) && readFileSync(noted, 'utf8')).toBe(requirements)
  })

  test.each([
    ['stages', 'FROM a:1 AS Base\nFROM base\nfrom b as c\nFROM scratch\nFROM a:1', 'a:1 b'],
    ['a platform and a digest', 'FROM --platform=$BUILDPLATFORM h:5000/a@sha256:0f', 'h:5000/a@sha256:0f'],
    [
      'arguments',
      'ARG H="h.test" T=3\nARG I=$H/a\nARG E\nFROM ${I}:$T$E\nARG T=5\nFROM ${E:-b}:${T:-4}',
      'h.test/a:3 b:3',
    ],
    [
      'copies and mounts',
      'FROM a\nCOPY --from=0 x y\nCOPY --link --from=b x y\nRUN --mount=from=c,target=/c ls --from=d',
      'a b c',
    ],
    ["Windows' way of saving", '\uFEFFFROM \\\r\n  # FROM no\r\n  a \\ \r\n  AS b\r\n\tFROM\tc\r\n', 'a c'],
    [
      'what is no image',
      'FROM a\nRUN <<E\nfrom os import path\nE\nFROM s-$TARGETARCH\nFROM $(id)\nFROM -x',
      'a',
    ],
  ])('lists the images of a Dockerfile with %s', async (_, Dockerfile, images) => {
    const plan = folderWith()
    await script('prepare.sh', [folderWith({ Dockerfile }), plan], defaults)
    expect(readFileSync(join(plan, 'images'), 'utf8').trim().split('\n')).toEqual(images.split(' '))
  })

  test.each([
    [{ DOCKERFILE: 'ci/Other' }, 'has no ci/Other'],
    [{ REQUIREMENTS: 'mine.txt' }, 'has no mine.txt'],
    [{ NEED_REQUIREMENTS: 'true' }, 'looked for: r.txt'],
  ])('refuses %j when the file is missing', async (settings, cause) => {
    const result = await script('prepare.sh', [folderWith(), folderWith(), 'r.txt'], {
      ...defaults,
      ...settings,
    })
    expect(result).toEqual({ code: 78, said: expect.stringContaining(cause) })
  })
})

test("build.sh leaves no link to the registry's credentials among the results, even if its push fails", async () => {
  const folder = folderWith({ auth: 'made-up', 'results/COMMIT': 'abc' })
  const [DIGEST_FILE, commitFile] = ['DIGEST', 'COMMIT'].map((name) => join(folder, 'results', name))
  symlinkSync(join(folder, 'auth'), DIGEST_FILE)
  const build = readFileSync(join(runnerFolder, '../build.sh'), 'utf8').replace('/etc/containers', folder)
  const env = { STORAGE: folder, ARCHIVE: 'image.tar', DIGEST_FILE }
  const { code } = await shell(['-c', `buildah() { return 9; }\n${build}`, 'sh', 'push', 'image'], env)
  expect([code, existsSync(DIGEST_FILE), existsSync(commitFile)]).toEqual([9, false, true])
})
