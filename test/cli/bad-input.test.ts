import { expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { scratch } from '../kube/support.js'
import { cli, greeting, noServing } from './support.js'

async function expectOneMessage(args: string[], message: RegExp, env?: Record<string, string>) {
  const { code, stdout, stderr } = await cli(args, env)
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' })
  expect(stderr.replace('(add --help to see the options)\n', '')).toMatch(/^error: [^\n]*\n$/)
  expect(stderr).toMatch(message)
}

test.each([
  [['run', greeting, '--metrics'], /unknown option '--metrics'/],
  [['run', greeting, '--shutdown-timeout', '5 minutes'], /--shutdown-timeout.*Write a duration like/],
  [['run', greeting, '--leader-election-id', 'x'], /without --leader-elect/],
  [['run', greeting, '--shards', '65'], /--shards.*Give a whole number from 1 to 64/],
  [
    ['run', greeting, '--leader-elect=false'],
    /kubeconfig \/nonexistent\/config does not exist. Correct KUBECONFIG/,
  ],
  [['crds', 'nothing.ts'], /nothing.ts is not a module/],
  [['dev', greeting, '--apply', 'nothing.yaml'], /nothing.yaml does not exist/],
  [['dev', greeting, '--load-image', 'nothing.tar'], /nothing.tar is not a file.*docker save/],
  [['dev', greeting, '--kubeconfig', 'a', '--scripted-pods'], /ask for different clusters/],
  [['dev', greeting, '--in-memory', '--load-image', 'a'], /ask for different clusters/],
  [['why', 'greeting'], /Write KIND\/NAME/],
])('%j', (args, message) => expectOneMessage(args, message))

test.each([
  ['a.ts', 'export default {', /Cannot load .*a.ts: Unexpected token \(at .*a.ts:1\). Fix it/],
  ['a.ts', '\nthrow new Error("no settings")', /no settings \(at .*a.ts:2\)/],
  ['a.mjs', 'import "left-out"', /Cannot find module 'left-out'.*install the package/],
  ['a.js', 'export const controller = 1', /exports no controller/],
])('a module that does not work: %s %j', (name, source, message) =>
  expectOneMessage(['crds', scratch().write(name, source)], message),
)

test('no cluster, or one that does not respond', async () => {
  const { folder, write } = scratch()
  await expectOneMessage(['run', greeting], /No cluster is configured.*evenkeel dev/, {
    KUBECONFIG: '',
    HOME: folder,
  })
  const KUBECONFIG = write(
    'config',
    '{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: "127.0.0.1:1"}}]}',
  )
  await expectOneMessage(['run', greeting, ...noServing], /ECONNREFUSED.*Check that the cluster is running/, {
    KUBECONFIG,
  })
})

test('a lone file outside any project loads, with what it imports', async () => {
  const { write } = scratch()
  write(
    'kinds.ts',
    `import { defineResource } from 'evenkeel'; import { z } from 'zod'
     export const Lamp = defineResource({ group: 'a.io', version: 'v1', kind: 'Lamp', spec: z.object({ is: z.enum(['on', 'off']) }) })`,
  )
  const module = write(
    'main.mjs',
    `import { defineController } from 'evenkeel'; import { Lamp } from './kinds.ts'; export default [defineController(Lamp, { reconcile() {} })]`,
  )
  const { stdout } = await cli(['crds', module, greeting])
  const [lamp, other] = parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS())
  expect([lamp.metadata.name, other.metadata.name]).toEqual(['lamps.a.io', 'greetings.example.com'])
  expect(lamp.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.is.enum).toEqual([
    'on',
    'off',
  ])
})
