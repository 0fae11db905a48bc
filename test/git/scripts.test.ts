// Runs the containers' own commands on this machine, with a folder for each volume, against a real git server.
import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { checkoutFailure, clone, isBranchName, push } from 'evenkeel/git'
import { startGitServer } from '../notebooks/support/git-server.js'

const root = mkdtempSync(join(tmpdir(), 'evenkeel-git-scripts-'))
const login = { host: '127.0.0.1', username: 'bot', password: 'made-up-52c1e07b' }
const author = { name: `O'Neil "$(id)" jr`, email: 'bot@example.com' }
let server
beforeAll(async () => void (server = await startGitServer(login)))
afterAll(() => server.stop().then(() => rmSync(root, { recursive: true })))

const exec = (file: string, args: string[], options = {}) =>
  new Promise<{ code: number; said: string }>((resolve) =>
    execFile(file, args, options, (error, stdout, stderr) =>
      resolve({ code: Number(error?.code ?? 0), said: (stdout + stderr).trim() }),
    ),
  )

let count = 0
async function scene() {
  const name = `project-${++count}`
  const first = await server.commit(name, { word: 'first', '.gitignore': 'ignored\n' })
  await server.git(name, 'tag', '--annotate', '--message=One', 'v1')
  const base = await server.commit(name, { word: 'second' })
  await server.git(name, 'config', 'http.receivepack', 'true')
  const node = mkdtempSync(join(root, 'node-'))
  const repo = join(node, 'workspace/repo')
  const source = { url: `https://127.0.0.1:${server.port}/${name}`, ref: 'main', credentialsSecret: 'git' }
  const place = { workspace: { name: 'work', mountPath: '/workspace' }, folder: 'repo' }
  const secret = { username: login.username, token: login.password, 'ca.crt': server.ca }

  /** The commit that the container reports, or how its failure is classified. */
  async function run({ name, command, args, env, volumeMounts }) {
    const onNode = (text: string) =>
      text.replaceAll('$$', () => '$').replace(/^\/(workspace|evenkeel-|dev\/termination-log)/, `${node}$&`)
    for (const { mountPath } of [...volumeMounts, { mountPath: '/dev' }])
      mkdirSync(node + mountPath, { recursive: true })
    const credentials = `${node}/evenkeel-${name}`
    if (existsSync(credentials)) for (const key in secret) writeFileSync(join(credentials, key), secret[key])
    writeFileSync(`${node}/dev/termination-log`, '')
    const variables = Object.fromEntries(env.map(({ name, value }) => [name, onNode(value)]))
    const { code, said } = await exec('sh', [...command.slice(1), ...args].map(onNode), {
      env: { PATH: process.env.PATH, TMPDIR: root, ...variables },
    })
    return code ? checkoutFailure(code, said) : readFileSync(`${node}/dev/termination-log`, 'utf8')
  }

  return {
    ...{ name, first, base, repo, node, secret },
    remote: (...args) => server.git(name, ...args),
    clone: ({ ref = 'main', ...options } = {}) =>
      run(
        clone(
          { ...source, ref },
          { name: 'clone', ...place, id: 'a', author, fallbackBranch: 'own', ...options },
        ).container,
      ),
    async agent(script: string) {
      const { code, said } = await exec('sh', ['-ec', script], { cwd: repo, env: { PATH: process.env.PATH } })
      expect(code, said).toBe(0)
      return said
    },
    async push(branch = 'work') {
      const remainder = { author, message: 'Add the rest', time: new Date('2026-03-04T05:06:07Z') }
      const { initContainers, containers } = push(source, { name: 'push', ...place, branch, base, remainder })
      return (await run(initContainers[0])) || run(containers[0])
    },
  }
}
const failure = (final: boolean, cause: string) => ({ final, message: expect.stringContaining(cause) })

describe('a clone', () => {
  test('is an ordinary repository, without the credentials', async () => {
    const { clone, agent, base, node } = await scene()
    expect(await clone()).toBe(base)
    expect(
      await agent('git status --short --branch; git diff --name-only HEAD~1; git describe --abbrev=0'),
    ).toBe('## main...origin/main\nword\nv1')
    expect(await agent('git commit -q --allow-empty -m x; git log -1 --format="%an|%ae"')).toBe(
      `${author.name}|${author.email}`,
    )
    expect(await exec('grep', ['-r', login.password, `${node}/workspace`])).toEqual({ code: 1, said: '' })
  })

  test('starts from any ref, always on a branch', async () => {
    const { clone, agent, remote, first, base } = await scene()
    await remote('branch', `it's/"$odd";`, first)
    const proposed = await remote('commit-tree', '-p', base, '-m', 'Propose', 'HEAD^{tree}')
    await remote('update-ref', 'refs/pull/1/head', proposed)
    for (const [options, commit, branch] of [
      [{ ref: 'HEAD' }, base, 'main'],
      [{ ref: 'refs/heads/main' }, base, 'main'],
      [{ ref: `it's/"$odd";` }, first, `it's/"$odd";`],
      [{ ref: 'v1' }, first, 'own'],
      [{ ref: first.slice(0, 8) }, first, 'own'],
      [{ ref: 'refs/pull/1/head' }, proposed, 'own'],
      [{ commit: first }, first, 'main'],
      [{ pushBranch: 'fix/é' }, base, 'fix/é'],
    ]) {
      expect(await clone({ ...options, id: JSON.stringify(options) })).toBe(commit)
      expect(await agent('git rev-parse HEAD; git branch --show-current; git status -s')).toBe(
        `${commit}\n${branch}`,
      )
    }
  })

  test('fails for good without its ref, or if its push could only be rejected', async () => {
    const { clone, remote } = await scene()
    await remote('branch', 'ahead')
    expect(await clone({ ref: 'nope' })).toEqual(failure(true, 'remote ref nope'))
    expect(await clone({ ref: 'abcdef12' })).toEqual(failure(true, 'no commit abcdef12'))
    expect(await clone({ ref: 'v1', pushBranch: 'ahead' })).toEqual(
      failure(true, 'has commits that v1 lacks'),
    )
  })

  test("keeps an earlier pod's work, moves anything else aside, and runs no hook of either", async () => {
    const { clone, agent, base, node } = await scene()
    await clone()
    await agent(`echo mine >word; git config core.fsmonitor 'touch ${node}/ran #'
      printf '#!/bin/sh\\ntouch ${node}/ran' >.git/hooks/post-checkout; chmod +x .git/hooks/*`)
    expect([await clone(), await agent('cat word')]).toEqual(['', 'mine'])
    expect([await clone({ id: 'b' }), await agent('cat word; echo; cat ../repo.*/word')]).toEqual([
      base,
      'second\nmine',
    ])
    expect(readdirSync(node)).not.toContain('ran')
  })
})

describe('a push', () => {
  test('has the commits and what is uncommitted, and can be repeated even after the branch has gone on', async () => {
    const { clone, agent, push, remote, base } = await scene()
    await clone({ pushBranch: 'work' })
    await agent(`git switch -qc other; echo 1 >one; git add one; git commit -qm One
      echo 2 >'two 2'; rm word; echo x >ignored; ln -s /etc/passwd link`)
    const commit = await push()
    expect(await remote('rev-parse', 'work', 'work~2', 'main')).toBe(`${commit}\n${base}\n${base}`)
    expect(await remote('ls-tree', '--name-only', 'work')).toBe('.gitignore\nlink\none\ntwo 2')
    expect(await remote('show', 'work:link')).toBe('/etc/passwd')
    expect(await remote('log', '-1', '--format=%an|%s|%ct', 'work')).toBe(
      `${author.name}|Add the rest|1772600767`,
    )
    const later = await remote('commit-tree', '-p', 'work', '-m', 'Later', 'work^{tree}')
    await remote('update-ref', 'refs/heads/work', later)
    expect([await push(), await remote('rev-parse', 'work')]).toEqual([commit, later])
  })

  test('of no change makes no branch, and of committed work no further commit', async () => {
    const { clone, agent, push, remote, base } = await scene()
    await clone()
    await agent('touch word ignored')
    expect([await push(), await remote('branch', '--list', 'work')]).toEqual([base, ''])
    const head = await agent('echo 3 >word; git commit -qam Three; git rev-parse HEAD')
    expect([await push(), await remote('rev-parse', 'work')]).toEqual([head, head])
  })

  test('never overwrites a branch that has moved', async () => {
    const { clone, agent, push, remote, name } = await scene()
    await clone({ pushBranch: 'work' })
    await agent('echo mine >word')
    const theirs = await server.commit(name, { word: 'theirs' })
    await remote('branch', 'work')
    expect(await push()).toEqual(failure(true, `work is at ${theirs}`))
    expect(await remote('rev-parse', 'work')).toBe(theirs)
  })

  test("is tried again after a wrong token or the server's refusal", async () => {
    const { clone, agent, push, secret } = await scene()
    await clone()
    await agent('echo mine >word')
    expect(await push('main')).toEqual(failure(false, 'remote rejected'))
    secret.token = 'old'
    expect(await push()).toEqual(failure(false, 'Authentication failed'))
  })

  test('does not repeat a token that the server quotes', async () => {
    const { clone, agent, push, name } = await scene()
    await clone()
    await agent('echo mine >word')
    const hook = `#!/bin/sh\necho '${login.password} may not write, ${login.password}!'; exit 1`
    writeFileSync(join(server.folder, name, '.git/hooks/pre-receive'), hook, { mode: 0o755 })
    expect(await push()).toEqual(failure(false, 'remote: *** may not write, ***!'))
  })

  test("ignores the clone's hooks, remote and settings", async () => {
    const { clone, agent, push, remote, node, name } = await scene()
    await clone()
    await agent(`echo mine >word; git tag extra
      for hook in pre-push pre-commit post-index-change reference-transaction; do
        printf '#!/bin/sh\\ntouch ${node}/ran' >.git/hooks/$hook; done; chmod +x .git/hooks/*
      git config core.fsmonitor 'touch ${node}/ran #'; git config credential.helper '!touch ${node}/ran #'
      git config remote.origin.url ${node}/elsewhere; git config push.followTags true
      git config --file ../.gitconfig url.${node}/elsewhere.insteadOf https://`)
    expect(await push(), name).toBe(await remote('rev-parse', 'work'))
    expect(await remote('tag')).toBe('v1')
    expect(readdirSync(node)).not.toContain('ran')
  })

  test("follows no link that one of the clone's filters has left for it", async () => {
    const { clone, agent, push, node, secret } = await scene()
    await clone()
    secret.token = 'c0ffee12'.repeat(5)
    mkdirSync(`${node}/evenkeel-push`)
    await agent(`echo mine >word; echo 'word filter=odd' >.gitattributes
      git config filter.odd.clean 'ln -sf ${node}/evenkeel-push/token ${node}/evenkeel-handover/commit; cat'`)
    expect(await push()).toEqual({ final: true, message: 'A link was handed over in place of the work.' })
  })

  test.each([
    ['no longer a git repository', 'rm -rf .git'],
    ['unresolved conflicts', 'git switch -qc old v1; echo x >word; git commit -qam x; ! git merge main'],
    ['missing from the commit', 'git clone -q . inner'],
  ])('fails for good with "%s" after %s', async (cause, script) => {
    const { clone, agent, push } = await scene()
    await clone()
    await agent(script)
    expect(await push()).toEqual(failure(true, cause))
  })

  test('gives no container both the clone and the credentials', () => {
    const workspace = { name: 'work', mountPath: '/workspace' }
    const { initContainers, containers, volumes } = push(
      { url: 'https://h/r', ref: 'main', credentialsSecret: 'git' },
      {
        name: 'push',
        workspace,
        folder: 'repo',
        branch: 'b',
        remainder: { author, message: 'm', time: new Date(0) },
      },
    )
    const secret = volumes.find(({ secret }) => secret).name
    const has = ({ volumeMounts }) =>
      [workspace.name, secret].map((name) => volumeMounts.some((m) => m.name === name))
    expect([...initContainers, ...containers].map(has)).toEqual([
      [true, false],
      [false, true],
    ])
  })
})

test('isBranchName agrees with git', async () => {
  const names = [
    'a',
    'a/b',
    'é',
    'a$(b)',
    '+a',
    'a b',
    'a..b',
    'a/',
    '/a',
    'a//b',
    '.a',
    'a/.b',
    'a.',
    'a.lock',
  ]
  for (const name of [...names, 'a.lock/b', '-a', 'HEAD', 'a:b', 'a*', 'a\\b', 'a@{b', 'a\n', 'a~', ''])
    expect(isBranchName(name), name).toBe(!(await exec('git', ['check-ref-format', '--branch', name])).code)
})
