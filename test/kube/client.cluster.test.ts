import { classifyError, isConflict } from 'evenkeel'
import * as kinds from 'evenkeel/kinds'
import { expect, inject, onTestFinished, test } from 'vitest'
import { HttpClient } from '../../src/kube/client.js'
import { kindsIn } from '../../src/kube/discovery.js'
import { findClusterConfig } from '../../src/kube/auth/kubeconfig.js'
import { compileSelector } from '../../src/kube/selector.js'
import { startScene } from '../support/scene.js'
import { Widget } from '../support/widget.js'

const { ConfigMap, Namespace, Pod, ResourceQuota, Secret, ServiceAccount } = kinds

test('every built-in kind is as the server describes it', async () => {
  const client = new HttpClient(findClusterConfig(await startScene()))
  for (const { group, version, apiVersion, kind, plural, namespaced } of Object.values(kinds)) {
    const served = (await kindsIn(client, apiVersion)).find((each) => each.kind === kind)
    expect(served).toMatchObject({ group, version, plural, namespaced })
  }
  await client.close()
})

test('each kind of write, on an object and on its status', async () => {
  const { client } = await startScene()
  await client.create(Widget, { metadata: { name: 'a' } }, { dryRun: true })
  expect(await client.get(Widget, 'a')).toBeUndefined()
  let widget = await client.create(Widget, { metadata: { name: 'a', finalizers: ['test.io/hold'] } })
  widget = await client.update(Widget, { ...widget, spec: { text: 'updated' } })
  await client.update(Widget, { ...widget, status: { id: 'put' } }, { subresource: 'status' })
  await client.patch(Widget, 'a', [{ op: 'add', path: '/spec/uses', value: 'patched' }])
  await client.apply(Widget, { metadata: { name: 'a', labels: { applied: 'yes' } } })
  expect(await client.delete(Widget, 'a')).toMatchObject({
    metadata: { labels: { applied: 'yes' }, deletionTimestamp: expect.any(String) },
    spec: { text: 'updated', uses: 'patched' },
    status: { id: 'put' },
  })
  await client.patch(Widget, 'a', { metadata: { finalizers: null } })
  expect(await client.delete(Widget, 'a')).toBeUndefined()
})

test('a long list is read in pages, and selectors match here as they do on the server', async () => {
  const { client, namespace } = await startScene()
  const labelsOf = (index: number) => [{}, { tier: 'web' }, { tier: 'db', zone: '' }][index % 3]
  for (let batch = 0; batch < 17; batch++) {
    const indexes = Array.from({ length: 30 }, (_, index) => batch * 30 + index)
    await Promise.all(
      indexes.map((index) =>
        client.create(Secret, { metadata: { name: `s${index}`, labels: labelsOf(index) } }),
      ),
    )
  }
  const all = await client.list(Secret, { namespace, metadataOnly: true })
  expect([all.length, all[0]?.kind, all[0]?.type]).toEqual([510, 'Secret', undefined])
  for (const selector of [
    'tier',
    '!tier',
    'tier!=web',
    'zone=',
    'tier in (web, db),!zone',
    'tier notin (db)',
  ]) {
    const expected = all.filter(({ metadata }) => compileSelector(selector).matches(metadata.labels))
    expect(await client.list(Secret, { namespace, selector })).toHaveLength(expected.length)
  }
})

test("the real server's refusals fall in the right classes", async () => {
  const { client, namespace } = await startScene()
  const widget = await client.create(Widget, { metadata: { name: 'a' } })
  await client.patch(Widget, 'a', { spec: { text: 'moved on' } })
  await client.create(ResourceQuota, {
    metadata: { name: 'q' },
    spec: { hard: { secrets: '0', 'limits.cpu': '1' } },
  })
  await expect
    .poll(
      async () =>
        (await client.get(ResourceQuota, 'q'))?.status?.used && client.get(ServiceAccount, 'default'),
    )
    .toBeDefined()
  const map = (fields: object = {}, name = 'map') => ({ metadata: { name }, ...fields })
  const classOf = (request: Promise<unknown>) =>
    request.catch((error) => (isConflict(error) ? 'conflict' : classifyError(error)))

  expect({
    staleVersion: await classOf(client.update(Widget, widget)),
    failedTest: await classOf(
      client.patch(Widget, 'a', [{ op: 'test', path: '/spec/text', value: 'first' }]),
    ),
    otherManager: await classOf(
      client.apply(Widget, { metadata: { name: 'a' }, spec: { text: 'mine' } }, { fieldManager: 'other' }),
    ),
    uidOfGone: await classOf(
      client.apply(ConfigMap, { metadata: { name: 'gone', uid: widget.metadata.uid } }),
    ),
    nameTaken: await classOf(client.create(Widget, { metadata: { name: 'a' } })),
    invalid: await classOf(client.create(ConfigMap, map({}, 'Not Valid'))),
    undecodable: await classOf(client.create(ConfigMap, map({ data: 3 }))),
    unknownField: await classOf(client.apply(ConfigMap, map({ date: { a: 'b' } }))),
    wrongType: await classOf(client.apply(ConfigMap, map({ data: { port: 80 } }))),
    noNamespace: await classOf(client.create(ConfigMap, { metadata: { name: 'a', namespace: 'absent' } })),
    fullQuota: await classOf(client.create(Secret, map())),
    unmetQuota: await classOf(client.create(Pod, map({ spec: { containers: [{ name: 'a', image: 'a' }] } }))),
    overStorage: await classOf(client.create(Widget, map({ spec: { text: 'x'.repeat(1_800_000) } }))),
    terminating: await classOf(
      client.patch(Widget, 'a', { metadata: { finalizers: ['test.io/hold'] } }).then(async () => {
        await client.delete(Namespace, namespace)
        await expect
          .poll(() => client.create(ConfigMap, map(), { dryRun: true }).catch(() => 'refused'))
          .toBe('refused')
        return client.create(ConfigMap, map())
      }),
    ),
  }).toEqual({
    staleVersion: 'conflict',
    failedTest: 'conflict',
    otherManager: 'Terminal',
    uidOfGone: 'Transient',
    nameTaken: 'Retriable',
    invalid: 'Terminal',
    undecodable: 'Terminal',
    unknownField: 'Terminal',
    wrongType: 'Terminal',
    noNamespace: 'Retriable',
    fullQuota: 'Capacity',
    unmetQuota: 'Terminal',
    overStorage: 'Terminal',
    terminating: 'Transient',
  })
  await client.patch(Widget, 'a', { metadata: { finalizers: null } })
})

test('the server knows an impersonated user by names that are not ASCII', async () => {
  const { cluster, user } = findClusterConfig({ kubeconfig: inject('kubeconfig') })
  const extra = { 'example.com/é (x)': ['値'] }
  const client = new HttpClient({
    cluster,
    user: { ...user, as: 'josé 山田', 'as-groups': ['équipe'], 'as-user-extra': extra },
    namespace: 'default',
  })
  onTestFinished(() => client.close())
  const Review = (await kindsIn(client, 'authentication.k8s.io/v1')).find(
    ({ kind }) => kind === 'SelfSubjectReview',
  )!
  expect((await client.create(Review, { metadata: {} })).status.userInfo).toEqual({
    username: 'josé 山田',
    groups: ['équipe', 'system:authenticated'],
    extra,
  })
})

test('a delete of a version that has passed is a conflict, and deletes nothing', async () => {
  const client = new HttpClient(findClusterConfig(await startScene()))
  const first = await client.create(ConfigMap, { metadata: { name: 'versioned' } })
  const second = await client.patch(ConfigMap, first, { data: { a: 'b' } })
  const deleteAt = ({ metadata: { resourceVersion } }) => client.delete(ConfigMap, first, { resourceVersion })
  await expect(deleteAt(first)).rejects.toSatisfy(isConflict)
  expect(await client.get(ConfigMap, first)).toEqual(second)
  await deleteAt(second)
  expect(await client.get(ConfigMap, first)).toBeUndefined()
})

test('with strict field validation, a misspelt field is refused by create, update and patch', async () => {
  const client = new HttpClient(findClusterConfig(await startScene()))
  const [typo, strict] = [{ dta: { a: 'b' } }, { fieldValidation: 'Strict' }]
  const manifest = { metadata: { name: 'strict' }, ...typo }
  await expect(client.create(ConfigMap, manifest, strict)).rejects.toThrow('unknown field "dta"')
  const stored = await client.create(ConfigMap, manifest, { fieldValidation: 'Ignore' })
  await expect(client.update(ConfigMap, { ...stored, ...typo }, strict)).rejects.toThrow(
    'unknown field "dta"',
  )
  await expect(client.patch(ConfigMap, stored, typo, strict)).rejects.toThrow('unknown field "dta"')
})
