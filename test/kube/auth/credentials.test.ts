import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import { connect, createServer as createTcpServer } from 'node:net'
import { delimiter } from 'node:path'
import { createClient } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { ManualClock } from 'evenkeel/observe'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { HttpClient } from '../../../src/kube/client.js'
import { findClusterConfig, inClusterConfig } from '../../../src/kube/auth/kubeconfig.js'
import { createAuthority } from '../../../src/testing/certificates.js'
import { listening, scratch, scriptedServer } from '../support.js'

/** Responds with the caller's identity, and rejects the token `expired`. */
const mirror = (options?: { host: string }) =>
  scriptedServer(({ headers, socket, url }, response) => {
    const who = headers.authorization ?? socket.getPeerCertificate().subject?.CN
    response.writeHead(who === 'Bearer expired' ? 401 : 200, { connection: 'close' })
    response.end(JSON.stringify({ data: { who, as: headers['impersonate-user'], url } }))
  }, options)
const whoAmI = async (client) => (await client.get(ConfigMap, 'me')).data.who

test('in a pod, a rotated token and CA are picked up within a minute, and a refused token at once', async () => {
  const { folder, write, port, server } = await mirror()
  write('token', 'one\n')
  write('namespace', 'shop\n')
  const clock = new ManualClock()
  const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(port) }
  const client = new HttpClient(inClusterConfig(env, folder), { clock })
  onTestFinished(() => client.close())
  expect([await whoAmI(client), client.namespace]).toEqual(['Bearer one', 'shop'])

  const next = createAuthority()
  server.setSecureContext(next.issue('server', { hosts: ['127.0.0.1'] }))
  write('ca.crt', next.cert)
  write('token', 'two')
  await clock.advance('1m')
  expect(await whoAmI(client)).toBe('Bearer two')

  write('token', '')
  await clock.advance('1m')
  expect(await whoAmI(client)).toBe('Bearer two')
  write('token', 'expired')
  await clock.advance('1m')
  await expect(whoAmI(client)).rejects.toMatchObject({ code: 401 })
  write('token', 'three')
  expect(await whoAmI(client)).toBe('Bearer three')
})

const printing = (token: string) => ({
  apiVersion: 'client.authentication.k8s.io/v1',
  command: 'echo',
  args: [JSON.stringify({ status: { token } })],
})

describe('the server is trusted', () => {
  test('by its own certificate, even after a damaged one, and not by that of another', async () => {
    const { server, authority, write, connect } = await mirror()
    const [own, other] = [1, 2].map(() => authority.issue('server', { hosts: ['127.0.0.1'] }))
    server.setSecureContext(own)
    write('ca.crt', `-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n${own.cert}`)
    expect(await whoAmI(connect({ token: 't' }))).toBe('Bearer t')
    write('ca.crt', other.cert)
    await expect(whoAmI(connect({ token: 't' }))).rejects.toThrow('issuer certificate')
    write('ca.crt', 'no certificate')
    await expect(whoAmI(connect({ token: 't' }))).rejects.toThrow('holds no PEM certificate')
  })

  test.each([
    ['SSL_CERT_FILE', (folder) => `${folder}/roots/ours`],
    ['SSL_CERT_DIR', (folder) => [`${folder}/absent`, `${folder}/roots`].join(delimiter)],
    ['NODE_EXTRA_CA_CERTS', (folder) => `${folder}/roots/ours`],
  ])('by a root in %s, only if the kubeconfig names no CA', async (name, valueIn) => {
    const { authority, folder, write, connect } = await mirror()
    const withNoCa = () => whoAmI(connect({ token: 't' }, { 'certificate-authority': null }))
    await expect(withNoCa()).rejects.toThrow('certificate')
    mkdirSync(`${folder}/roots`)
    write('roots/ours', authority.cert)
    vi.stubEnv(name, valueIn(folder))
    onTestFinished(() => void vi.unstubAllEnvs())
    expect(await withNoCa()).toBe('Bearer t')
    write('ca.crt', createAuthority().cert)
    await expect(whoAmI(connect({ token: 't' }))).rejects.toThrow('certificate')
  })

  test('by an address in tls-server-name', async () => {
    const { connect } = await mirror({ host: '127.0.0.2' })
    expect(await whoAmI(connect({ token: 't' }, { 'tls-server-name': '127.0.0.2' }))).toBe('Bearer t')
    await expect(whoAmI(connect({}, { 'tls-server-name': '127.0.0.3' }))).rejects.toThrow('does not match')
  })
})

test.each([
  [{ token: 'inline' }, 'Bearer inline'],
  [{ token: 'inline', tokenFile: 'token' }, 'Bearer from-file'],
  [{ token: 'inline', tokenFile: 'absent' }, 'Bearer inline'],
  [{ username: 'a', password: 'b' }, `Basic ${btoa('a:b')}`],
  [{ 'client-certificate': 'me.crt', 'client-key': 'me.key' }, 'operator'],
  [{ 'client-key': 'absent' }, 'Bearer from-plugin'],
])('a user with a plug-in and %o is known as %s', async (user, expected) => {
  const { authority, write, connect } = await mirror()
  const { cert, key } = authority.issue('operator', {})
  write('me.crt', cert)
  write('me.key', key)
  write('token', 'from-file')
  expect(await whoAmI(connect({ ...user, exec: printing('from-plugin') }))).toBe(expected)
})

describe('a plug-in', () => {
  const shell = (script: string, ...args: string[]) => ({
    exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'sh', args: ['-c', script, ...args] },
  })

  test('shows its prompt at once, may take longer than a request, and runs once for all clients', async () => {
    const { write, kubeconfig, folder } = await mirror()
    const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
    onTestFinished(() => stderr.mockRestore())
    const user = shell(
      'echo Log in >&2; until [ -s "$0" ]; do sleep 0.01; done; cat "$0"',
      `${folder}/answer`,
    )
    const config = findClusterConfig({ kubeconfig: write('config', kubeconfig(user)) })
    const clock = new ManualClock()
    const clients = [1, 2].map(() => new HttpClient(config, { clock, timeout: '10s' }))
    for (const client of clients) onTestFinished(() => client.close())
    const answers = Promise.all(clients.map(whoAmI))
    await expect.poll(() => stderr.mock.calls).toEqual([['Log in\n']])
    await clock.advance('30s')
    const timers = vi.spyOn(clock, 'after')
    write('answer', '{"status":{"token":"t"}}')
    expect(await answers).toEqual(['Bearer t', 'Bearer t'])
    expect([timers.mock.calls.map(([ms]) => ms), stderr.mock.calls.length]).toEqual([[10_000, 10_000], 1])
  })

  test('runs again when its token is refused', async () => {
    const { write, connect } = await mirror()
    const token = write('token', 'expired')
    const user = shell('printf \'{"status":{"token":"%s"}}\' "$(cat "$0")"; echo fresh > "$0"', token)
    expect(await whoAmI(connect(user))).toBe('Bearer fresh')
  })

  test('that fails, or that needs a terminal where there is none, is named', async () => {
    const { connect } = await mirror()
    await expect(whoAmI(connect(shell('exit 3')))).rejects.toThrow('plug-in sh failed (exit code 3)')
    const exec = { ...printing('t'), interactiveMode: 'Always' }
    await expect(whoAmI(connect({ exec }))).rejects.toThrow('plug-in echo needs a terminal')
  })
})

describe('a kubeconfig', () => {
  test('with what kubectl overlooks: a repeated key, `yes`, empty entries, and no user for plain HTTP', () => {
    const text = `
      current-context: old
      current-context: here
      contexts: [{ name: empty, context: null }, { name: here, context: { cluster: c, user: none } }]
      clusters: [{ name: empty }, { name: c, cluster: { server: 'http://127.0.0.1:1', insecure-skip-tls-verify: yes } }]`
    expect(findClusterConfig({ kubeconfig: scratch().write('config', text) })).toEqual({
      cluster: { server: 'http://127.0.0.1:1', 'insecure-skip-tls-verify': true },
      user: {},
      namespace: 'default',
    })
  })

  test('for plain HTTP impersonates, but sends no credentials and runs no plug-in', async () => {
    const { folder, write, connect } = await mirror()
    const plain = createServer(({ headers }, response) =>
      response.end(JSON.stringify({ data: { who: headers.authorization, as: headers['impersonate-user'] } })),
    )
    const server = `http://127.0.0.1:${await listening(plain)}`
    const users = [
      { token: 't' },
      { tokenFile: write('token', 't') },
      { username: 'u', password: 'p' },
      { exec: { ...printing('t'), command: 'touch', args: [`${folder}/ran`] } },
      { 'auth-provider': { name: 'gcp', config: { 'access-token': 't' } } },
    ]
    for (const user of users) {
      const { data } = await connect({ ...user, as: 'viewer' }, { server }).get(ConfigMap, 'me')
      expect(data).toEqual({ as: 'viewer' })
    }
    expect(existsSync(`${folder}/ran`)).toBe(false)
  })

  test('in the home folder has the context that is named in a pod, or else that is refused', async () => {
    const { folder, write, kubeconfig, port } = await mirror()
    onTestFinished(() => void vi.unstubAllEnvs())
    vi.stubEnv('HOME', folder).stubEnv('KUBECONFIG', '').stubEnv('KUBERNETES_SERVICE_HOST', '127.0.0.1')
    expect(() => findClusterConfig({ context: 'here' })).toThrow('There is no context "here"')
    mkdirSync(`${folder}/.kube`)
    write('.kube/config', kubeconfig())
    expect(findClusterConfig({ context: 'here' }).cluster.server).toBe(`https://127.0.0.1:${port}`)
    expect(() => findClusterConfig({ context: 'there' })).toThrow('has no context "there"')
  })

  test('with a client certificate, in files or inline', async () => {
    const { authority, write, connect } = await mirror()
    const { cert, key } = authority.issue('operator', {})
    write('me.crt', cert)
    write('me.key', key)
    expect(await whoAmI(connect({ 'client-certificate': 'me.crt', 'client-key': 'me.key' }))).toBe('operator')
    expect(
      await whoAmI(connect({ 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) })),
    ).toBe('operator')
  })

  test('with impersonation, and a path in its server', async () => {
    const { connect, port } = await mirror()
    const client = connect({ token: 't', as: 'viewer' }, { server: `https://127.0.0.1:${port}/k8s/c-1/` })
    expect((await client.get(ConfigMap, 'me'))?.data).toMatchObject({
      as: 'viewer',
      url: '/k8s/c-1/api/v1/namespaces/default/configmaps/me',
    })
  })

  test('with tls-server-name; without it the certificate is refused', async () => {
    const { connect } = await mirror({ host: 'api.internal' })
    expect(await whoAmI(connect({ token: 't' }, { 'tls-server-name': 'api.internal' }))).toBe('Bearer t')
    await expect(whoAmI(connect({ token: 't' }))).rejects.toThrow(/does not match certificate/)
  })

  test.each(['http', 'https'])('with an %s proxy-url', async (scheme) => {
    const server = await mirror()
    const tunnels: string[] = []
    const tls = server.authority.issue('proxy', { hosts: ['localhost'] })
    const proxy = (scheme === 'http' ? createServer() : createTlsServer(tls)).on(
      'connect',
      ({ url }, socket) => {
        tunnels.push(url!)
        socket.write('HTTP/1.1 200 OK\r\n\r\n')
        socket
          .on('error', () => {})
          .pipe(connect(server.port, '127.0.0.1').on('error', () => {}))
          .pipe(socket)
      },
    )
    const client = server.connect(
      { token: 't' },
      { 'proxy-url': `${scheme}://localhost:${await listening(proxy)}` },
    )
    expect([await whoAmI(client), tunnels]).toEqual(['Bearer t', [`127.0.0.1:${server.port}`]])
  })

  test('with a SOCKS5 proxy-url', async () => {
    const server = await mirror()
    const ports: number[] = []
    const proxy = createTcpServer((socket) =>
      socket
        .on('error', () => {})
        .once('data', () => {
          socket.write(Buffer.of(5, 0))
          socket.once('data', (request) => {
            ports.push(request.readUInt16BE(request.length - 2))
            socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0))
            socket.pipe(connect(server.port, '127.0.0.1').on('error', () => {})).pipe(socket)
          })
        }),
    )
    const client = server.connect(
      { token: 't' },
      { 'proxy-url': `socks5://127.0.0.1:${await listening(proxy)}` },
    )
    expect([await whoAmI(client), ports]).toEqual(['Bearer t', [server.port]])
  })

  test('with an exec plug-in, which runs again only when its credential expires', async () => {
    const { write, connect } = await mirror()
    const clock = new ManualClock(0)
    const runs = write('runs', '')
    const plugin = write(
      'plugin.cjs',
      `const fs = require('fs'), runs = process.env.RUNS
       fs.appendFileSync(runs, process.env.KUBERNETES_EXEC_INFO + '\\n')
       const count = fs.readFileSync(runs, 'utf8').split('\\n').length - 1
       console.log(JSON.stringify({ status: { token: 'run' + count, expirationTimestamp: new Date(count * 600000) } }))`,
    )
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: process.execPath,
      args: [plugin],
      env: [{ name: 'RUNS', value: runs }],
    }
    const client = connect({ exec }, {}, { clock })
    expect(await Promise.all([whoAmI(client), whoAmI(client)])).toEqual(['Bearer run1', 'Bearer run1'])
    await clock.advance('9m')
    expect(await whoAmI(client)).toBe('Bearer run1')
    await clock.advance('1m')
    expect(await whoAmI(client)).toBe('Bearer run2')
    expect(JSON.parse(readFileSync(runs, 'utf8').split('\n')[0]!)).toMatchObject({
      kind: 'ExecCredential',
      spec: { interactive: false },
    })
  })

  test('with a plug-in that is missing or prints nonsense, which is not repeated', async () => {
    const { connect } = await mirror()
    const using = (exec: object) =>
      whoAmI(connect({ exec: { apiVersion: 'v1', ...exec } })).catch(({ message }) => message)
    expect(await using({ command: 'no-such-plugin', installHint: 'Ask for it.' })).toContain(
      'is not installed. Ask for it.',
    )
    expect(await using({ command: 'echo', args: ['hunter2'] })).toSatisfy(
      (text) => /printed no ExecCredential/.test(text) && !/hunter2/.test(text),
    )
  })

  test('in several files, where the first to define a name wins', async () => {
    const { write, kubeconfig, folder } = await mirror()
    const first = write('first', 'users: [{name: u, user: {token: mine}}]')
    const client = createClient({
      kubeconfig: [`${folder}/absent`, first, write('second', kubeconfig({ token: 'other' }))].join(
        delimiter,
      ),
    })
    onTestFinished(() => client.close())
    expect(await whoAmI(client)).toBe('Bearer mine')
  })

  test('saved with a BOM and CRLF, or as UTF-16', async () => {
    const { write, kubeconfig } = await mirror()
    const text = kubeconfig({ token: 't' })
    const saved = `\uFEFF${text.replaceAll('\n', '\r\n')}`
    const read = (content: string | Buffer) => findClusterConfig({ kubeconfig: write('config', content) })
    expect([read(saved), read(Buffer.from(saved, 'utf16le'))]).toEqual([read(text), read(text)])
  })

  test.each([
    ['users:\n  - token: "hunter2\n x: [', /is not valid YAML .* at line \d\)\. Fix it/],
    ['clusters: 3', /clusters: Invalid input/],
    ['', /has no current context/],
    [
      'current-context: gone\ncontexts: [{name: dev, context: {cluster: c}}]',
      /has no context "gone". Add it, or use one of: dev/,
    ],
  ])('that is bad gets a message with no secret in it: %#', (text, message) => {
    const read = () => findClusterConfig({ kubeconfig: scratch().write('config', text) })
    expect(read).toThrow(message)
    expect(read).not.toThrow('hunter2')
  })
})
