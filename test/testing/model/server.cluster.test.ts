// Sends the same requests to a real API server and to the model. The answers must be the same, word for word.
import { randomBytes } from 'node:crypto'
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from 'vitest'
import { findClusterConfig } from '../../../src/kube/auth/kubeconfig.js'
import { connect } from '../../../src/kube/real-world.js'
import { startCluster } from '../../../src/testing/index.js'

let model
beforeAll(async () => void (model = await startCluster({ inMemory: true })))
afterAll(() => model.stop())

const varying = /^(uid|resourceVersion|continue|\w+Timestamp|\w*[tT]ime)$/

/** What a script can do with one server. It notes each answer, without the parts that differ from run to run. */
async function sessionWith(kubeconfig, ns) {
  const { world, server } = connect(findClusterConfig({ kubeconfig }))
  onTestFinished(server.close)
  const notes = []
  const steady = (key, value) => {
    if (varying.test(key)) return value ? 'set' : value
    if (key === 'managedFields') return undefined
    // A real server lists some causes twice.
    if (key === 'causes')
      return [...new Set(value.map((cause) => JSON.stringify(cause, ['reason', 'field', 'message'])))]
    if (typeof value !== 'string') return value
    return value
      .replace(/[\da-f]{8}-[\da-f-]{27}/g, 'UID')
      .replace(/(?<=record \(|current: |object meta: )\d+/, 'N')
      .replace(/(?<=kube-api-access-)\w+/, '')
  }
  const note = (what, value) => notes.push({ [what]: JSON.parse(JSON.stringify(value), steady) })

  async function ask(line, body?, more = {}) {
    const [method, path] = line.split(' ')
    const contentType = method === 'PATCH' ? 'application/merge-patch+json' : undefined
    const warnings = []
    const onWarning = (text) => warnings.push(text)
    const response = await world.send({
      method,
      path,
      body,
      contentType,
      timeoutMs: 60_000,
      onWarning,
      ...more,
    })
    const answer = response.body.startsWith('{') ? JSON.parse(response.body) : response.body
    return { code: response.code, answer, warnings }
  }

  await ask('POST /api/v1/namespaces', { metadata: { name: ns } })
  const until = (line, holds, body?, more?) =>
    expect.poll(async () => holds(await ask(line, body, more))).toBe(true)
  await until(`GET /api/v1/namespaces/${ns}/serviceaccounts/default`, ({ code }) => code === 200)
  return {
    ns,
    core: `/api/v1/namespaces/${ns}`,
    notes,
    note,
    until,
    /** A request that only prepares. */
    async given(line, body?, more?) {
      const { code, answer } = await ask(line, body, more)
      expect(code, JSON.stringify(answer)).toBeLessThan(300)
      return answer
    },
    async same(line, body?, more?) {
      const result = await ask(line, body, more)
      note(line.replace(/(?<=(continue|resourceVersion)=)[\w-]+/g, '…'), result)
      return result.answer
    },
    /** Notes the first events of a watch. */
    async watched(path, count, more = {}) {
      let text = ''
      const stop = new AbortController()
      const onChunk = (chunk) => void ((text += chunk).split('\n').length > count && stop.abort())
      await ask(`GET ${path}`, undefined, { onChunk, signal: stop.signal, ...more }).catch(() => {})
      note(
        'events',
        text.split('\n', count).map((line) => JSON.parse(line)),
      )
    },
  }
}

function agree(name, script: (session: Awaited<ReturnType<typeof sessionWith>>) => Promise<void>) {
  test(name, async () => {
    const ns = `model-${randomBytes(4).toString('hex')}`
    const sessions = [await sessionWith(inject('kubeconfig'), ns), await sessionWith(model.kubeconfig, ns)]
    for (const session of sessions) await script(session)
    const [real, modelled] = sessions.map(({ notes }) => notes)
    expect(real.length).toBeGreaterThan(0)
    expect(modelled).toEqual(real)
  })
}

const named = (name, metadata = {}) => ({ metadata: { name, ...metadata } })
const containers = [{ name: 'main', image: 'none' }]
const pod = (name, spec = {}) => ({ ...named(name), spec: { containers, ...spec } })
const metadataOnly = (kind) => ({ accept: `application/json;as=${kind};g=meta.k8s.io;v=v1` })
const applied = { contentType: 'application/apply-patch+yaml' }
const aUid = '11111111-1111-4111-8111-111111111111'

agree('paths and methods', async ({ same, core }) => {
  for (const path of ['/apis/apps', '/apis/none.example.com', '/apis/apps/v9', '/readyz', `${core}/things`])
    await same(`GET ${path}`)
  for (const path of ['/api/v1/secrets/a', `${core}/nodes`, `${core}/secrets/a`, `${core}/secrets/a/status`])
    await same(`GET ${path}`)
  await same('POST /api/v1/secrets', named('a'))
  await same('POST /api/v1/namespaces/absent/secrets', named('a'))
  await same(`POST ${core}/secrets/a`, named('a'))
  await same(`PUT ${core}/secrets`, named('a'))
  await same('DELETE /api/v1/namespaces/default?dryRun=All')
  await same(`POST ${core}/secrets?dryRun=Some`, named('a'))
  await same(`POST ${core}/secrets?fieldValidation=Loose`, named('a'))
})

agree('lists: pages, selectors, metadata and old versions', async ({ same, given, core }) => {
  const secrets = `${core}/secrets`
  for (const name of ['b', 'a-2', 'a', 'c'])
    await given(`POST ${secrets}`, named(name, { labels: { n: `${name.length}` } }))
  const { metadata } = await same(`GET ${secrets}?limit=2`)
  await given(`DELETE ${secrets}/c`)
  await given(`PATCH ${secrets}/b`, { metadata: { labels: null } })
  await same(`GET ${secrets}?limit=2&continue=${metadata.continue}`)
  await same(`GET ${secrets}?resourceVersion=${metadata.resourceVersion}&resourceVersionMatch=Exact`)
  await same(`GET ${secrets}?resourceVersionMatch=Exact`)
  await same(`GET ${secrets}?resourceVersion=999999999`)
  for (const selector of ['n', '!n', 'n!=1', 'n+in+(3,4)'])
    await same(`GET ${secrets}?labelSelector=${selector}`)
  for (const selector of ['metadata.name!=a,type=Opaque', 'data.a=b', 'type'])
    await same(`GET ${secrets}?fieldSelector=${selector}`)
  await same(`GET ${core}/configmaps?fieldSelector=data.a=b`)
  await same(`GET ${secrets}`, undefined, metadataOnly('PartialObjectMetadataList'))
  await same(`GET ${core}/pods`, undefined, metadataOnly('PartialObjectMetadataList'))
  await same(`DELETE ${secrets}?labelSelector=n=1`)
  await same(`GET ${secrets}`)
})

agree('watches: streaming lists, and objects that enter and leave a selector', async (session) => {
  const { same, given, watched, core } = session
  const secrets = `${core}/secrets`
  const { metadata } = await given(`POST ${secrets}`, named('a', { finalizers: ['a.b/c'] }))
  const streaming = `${secrets}?watch=1&sendInitialEvents=true&allowWatchBookmarks=true`
  await watched(`${streaming}&resourceVersionMatch=NotOlderThan`, 2)
  await watched(`${streaming}&resourceVersionMatch=NotOlderThan`, 2, metadataOnly('PartialObjectMetadata'))
  await same(`GET ${streaming}`)
  for (const labels of [{ a: 'in' }, { b: 'more' }, { b: 'more' }, { a: 'out' }, { a: 'in' }])
    await given(`PATCH ${secrets}/a`, { metadata: { labels } })
  await same(`DELETE ${secrets}/a`)
  await same(`PATCH ${secrets}/a`, { metadata: { finalizers: null } })
  await watched(`${secrets}?watch=true&labelSelector=a=in&resourceVersion=${metadata.resourceVersion}`, 6)
})

agree('preconditions and dry runs', async ({ same, core, ns }) => {
  const maps = `${core}/configmaps`
  const whole = (metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', ...named('a', metadata) })
  await same(`POST ${maps}?dryRun=All`, named('a'))
  await same(`POST ${maps}`, named('a', { resourceVersion: '5' }))
  await same(`PUT ${maps}/a`, named('a'))
  await same(`PATCH ${maps}/a`, whole({}), applied)
  await same(`PATCH ${maps}/a?fieldManager=m`, whole({ uid: aUid }), applied)
  await same(`PATCH ${maps}/a?fieldManager=m&dryRun=All`, whole({ resourceVersion: '5' }), applied)
  await same(
    `PATCH ${maps}/a?fieldManager=m`,
    whole({ resourceVersion: '5', finalizers: ['a.b/c'] }),
    applied,
  )
  await same(`POST ${maps}`, named('a'))
  await same(`PATCH ${maps}/a?force=true`, {})
  for (const precondition of [{ uid: aUid }, { resourceVersion: '5' }]) {
    await same(`PUT ${maps}/a`, named('a', precondition))
    await same(`PATCH ${maps}/a`, named('a', precondition))
    await same(`DELETE ${maps}/a`, { preconditions: precondition })
    await same(`DELETE ${core}`, { preconditions: precondition })
  }
  await same(`DELETE ${maps}/a`, { propagationPolicy: 'Later' })
  await same(`DELETE ${maps}/a`, { propagationPolicy: 'Orphan', orphanDependents: true })
  for (const propagationPolicy of ['Orphan', 'Foreground'])
    await same(`DELETE ${maps}/a`, { propagationPolicy, dryRun: ['All'] })
  await same(`DELETE ${maps}/a`)
  await same(`POST ${maps}`, named('a'))
  const leases = `/apis/coordination.k8s.io/v1/namespaces/${ns}/leases`
  await same(`PUT ${leases}/a`, named('a'))
  await same(`PUT ${leases}/a`, named('a'))
  await same(`DELETE ${leases}/a`)
})

agree('pods: admission, binding, logs, graceful deletion and eviction', async (session) => {
  const { same, given, watched, core, ns } = session
  const pods = `${core}/pods`
  await same(`POST ${pods}`, pod('a', { serviceAccountName: 'absent' }))
  await same(`POST ${pods}`, pod('a', { priorityClassName: 'absent' }))
  await same(`POST ${pods}`, pod('a', { priority: 7 }))
  const { metadata } = await same(`POST ${pods}`, pod('a', { tolerations: [{ operator: 'Exists' }] }))
  await same(`GET ${pods}/a/log`)
  await same(`GET ${pods}/a/log?container=other`)
  await same(`DELETE ${pods}/a`)
  await watched(`${pods}?watch=1&resourceVersion=${metadata.resourceVersion}`, 2)

  await given(`POST ${pods}`, pod('b', { automountServiceAccountToken: false }))
  for (const times of [1, 2])
    await same(`POST ${pods}/b/binding`, { ...named('b'), target: { name: `${ns}-${times}` } })
  const eviction = (deleteOptions) => ({
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    ...named('b'),
    deleteOptions,
  })
  await same(`POST ${pods}/b/eviction`, eviction({ preconditions: { uid: aUid } }))
  await same(`POST ${pods}/b/eviction`, eviction({ gracePeriodSeconds: 600 }))
  for (const gracePeriodSeconds of [900, 300, 0]) await same(`DELETE ${pods}/b`, { gracePeriodSeconds })
  await same(`GET ${pods}/b`)
})

agree('evictions under a budget', async ({ same, given, until, note, core, ns }) => {
  const pods = `${core}/pods`
  const budgets = `/apis/policy/v1/namespaces/${ns}/poddisruptionbudgets`
  const evict = (name, deleteOptions?) =>
    same(`POST ${pods}/${name}/eviction`, {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      ...named(name),
      deleteOptions,
    })
  async function counted(currentHealthy) {
    const { items } = await given(`GET ${pods}`)
    await until(
      `GET ${budgets}/b`,
      ({ answer: { metadata, status } }) =>
        status.observedGeneration === metadata.generation &&
        status.currentHealthy === currentHealthy &&
        status.expectedPods === items.length,
    )
    const { metadata, status } = await given(`GET ${budgets}/b`)
    note('status', { ...status, disruptedPods: Object.keys(status.disruptedPods ?? {}) })
    return metadata.managedFields.map(({ manager }) => manager).sort()
  }
  for (const name of ['a', 'b', 'c', 'sick', 'ill', 'ailing', 'pending', 'ended']) {
    await given(`POST ${pods}`, pod(name))
    const phase = { pending: 'Pending', ended: 'Succeeded' }[name] ?? 'Running'
    const conditions = [{ type: 'Ready', status: name.length === 1 ? 'True' : 'False' }]
    await given(`PATCH ${pods}/${name}/status`, { status: { phase, conditions } })
  }
  await given(`POST ${budgets}`, { ...named('b'), spec: { selector: {}, minAvailable: 4 } })
  await counted(3)
  for (const name of ['a', 'sick', 'pending', 'ended']) await evict(name)
  await given(`PATCH ${budgets}/b`, { spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } })
  await counted(3)
  for (const name of ['a', 'sick']) await evict(name)

  await given(`PATCH ${budgets}/b`, { spec: { minAvailable: 1, unhealthyPodEvictionPolicy: null } })
  await counted(3)
  await evict('a', { dryRun: ['All'] })
  await evict('ill')
  await counted(3)
  // The budget is spent before the deletion fails, so this pod stays in `disruptedPods`.
  await evict('a', { preconditions: { uid: aUid } })
  note('managers', await counted(2))
  await evict('b')
  await counted(1)
  await evict('c', { dryRun: ['All'] })
  await evict('c')

  await given(`POST ${budgets}`, { ...named('second'), spec: { selector: {} } })
  await evict('ailing')
  await given(`DELETE ${budgets}/second`)
  // A budget that cannot be counted never catches up with its spec.
  const ownerReferences = [{ apiVersion: 'x.io/v1', kind: 'X', name: 'x', uid: aUid, controller: true }]
  await given(`PATCH ${pods}/c`, { metadata: { ownerReferences } })
  await given(`PATCH ${pods}/c/status`, { status: { conditions: [] } })
  await counted(0)
  await given(`PATCH ${budgets}/b`, { spec: { minAvailable: '10%' } })
  await until(`GET ${budgets}/b`, ({ answer }) => answer.status.conditions[0].reason === 'SyncFailed')
  note('conditions', (await given(`GET ${budgets}/b`)).status.conditions)
  await evict('c')
})

agree('a terminating namespace', async ({ same, given, until, core }) => {
  await given(`POST ${core}/secrets`, named('held', { finalizers: ['a.b/c'] }))
  await same(`DELETE ${core}`)
  await until(`POST ${core}/secrets?dryRun=All`, ({ code }) => code === 403, named('a'))
  await same(`POST ${core}/secrets`, { metadata: { generateName: 'a-' } })
})

agree('quotas and limits', async ({ same, given, until, core }) => {
  const limits = [
    { type: 'Container', max: { memory: '1Gi' }, min: { cpu: '50m' }, defaultRequest: { cpu: '100m' } },
  ]
  const hard = { 'requests.cpu': '1', 'limits.memory': '1536Mi', 'count/secrets': '1' }
  await given(`POST ${core}/resourcequotas`, { ...named('q'), spec: { hard } })
  await until(
    `GET ${core}/resourcequotas/q`,
    ({ answer }) => Object.keys(answer.status.used ?? {}).length === 3,
  )
  await until(`POST ${core}/pods?dryRun=All`, ({ code }) => code === 403, pod('a'))
  await same(`POST ${core}/pods`, pod('a'))
  await given(`POST ${core}/limitranges`, { ...named('l'), spec: { limits } })
  await until(`POST ${core}/pods?dryRun=All`, ({ code }) => code === 201, pod('a'))
  const asking = (resources) => pod('b', { containers: [{ ...containers[0], resources }] })
  await same(`POST ${core}/pods`, asking({ requests: { cpu: '10m' } }))
  await same(`POST ${core}/pods`, asking({ limits: { memory: '2Gi' } }))
  await same(`POST ${core}/pods`, pod('a'))
  await same(`POST ${core}/pods`, asking({ requests: { cpu: '950m' } }))
  for (const name of ['a', 'b']) await same(`POST ${core}/secrets`, named(name))
  await same(`GET ${core}/resourcequotas/q`)
  const spec = {
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
    storageClassName: '',
  }
  await same(`POST ${core}/persistentvolumeclaims`, { ...named('a'), spec })
})

agree('RBAC', async ({ same, given, until, note, core, ns }) => {
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${ns}`
  const as = { headers: { 'impersonate-user': `system:serviceaccount:${ns}:default` } }
  const binding = (kind, name) => ({
    ...named(name),
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name },
    subjects: [{ kind: 'ServiceAccount', name: 'default' }],
  })
  const role = (name, ...rules) => ({ ...named(name), rules })
  const secrets = { apiGroups: [''], resources: ['secrets'], verbs: ['list', 'patch'], resourceNames: ['a'] }
  const roles = { apiGroups: ['rbac.authorization.k8s.io'], resources: ['*'], verbs: ['create'] }
  for (const path of [`${core}/secrets`, '/api/v1/secrets', core, '/metrics', '/apis/apps'])
    await same(`GET ${path}`, undefined, as)
  await given(`POST ${rbac}/roles`, role('r', secrets, roles))
  for (const ref of [
    ['Role', 'absent'],
    ['Role', 'r'],
    ['ClusterRole', 'view'],
  ])
    await given(`POST ${rbac}/rolebindings`, binding(...ref))
  await until(`GET ${core}/pods`, ({ code }) => code === 200, undefined, as)
  for (const name of ['a', 'b'])
    await same(`GET ${core}/secrets?fieldSelector=metadata.name=${name}`, undefined, as)
  await same(
    `PATCH ${core}/secrets/a?fieldManager=m`,
    { apiVersion: 'v1', kind: 'Secret', ...named('a') },
    { ...as, ...applied },
  )
  await same(`POST ${rbac}/roles`, role('less', { ...secrets, verbs: ['list'] }), as)
  await same(`POST ${rbac}/roles`, role('more', { ...secrets, verbs: ['get', 'list', 'delete'] }), as)
  await same(`POST ${rbac}/rolebindings`, binding('Role', 'unknown'), as)
  for (const [verb, resource, subresource] of [
    ['get', 'pods', 'log'],
    ['get', 'pods', 'exec'],
    ['delete', 'pods'],
  ]) {
    const spec = { resourceAttributes: { namespace: ns, verb, resource, subresource } }
    note(
      verb,
      (await given('POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews', { spec }, as)).status
        .allowed,
    )
  }
})

agree('a CRD is established, clashes with another, and takes its objects with it', async (session) => {
  const { same, given, until, note, ns } = session
  const crds = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions'
  const group = `${ns}.example.com`
  const schema = { openAPIV3Schema: { type: 'object' } }
  const versions = ['v1', 'v2beta1', 'v2'].map((name) => ({
    name,
    served: true,
    storage: name === 'v1',
    deprecated: name === 'v2beta1',
    schema,
  }))
  const crd = (plural) => ({
    ...named(`${plural}.${group}`),
    spec: { group, scope: 'Namespaced', names: { plural, singular: `${plural}1`, kind: 'Cup' }, versions },
  })
  const conditions = (answer) =>
    answer.status.conditions?.map(({ type, status, reason }) => `${type} ${status} ${reason}`)
  for (const plural of ['cups', 'mugs']) {
    await given(`POST ${crds}`, crd(plural))
    await until(`GET ${crds}/${plural}.${group}`, ({ answer }) =>
      /Established (True|False NotAcc)/.test(conditions(answer)),
    )
    note(plural, conditions(await given(`GET ${crds}/${plural}.${group}`)))
  }
  await given(`DELETE ${crds}/mugs.${group}`)
  await until(`GET /apis/${group}/v2`, ({ code }) => code === 200)
  await same(`GET /apis/${group}`)
  const cups = (version) => `/apis/${group}/${version}/namespaces/${ns}/cups`
  const cup = (name) => ({
    apiVersion: `${group}/v2`,
    kind: 'Cup',
    ...named(name, { finalizers: ['a.b/c'] }),
  })
  await same(`POST ${cups('v2')}`, cup('a'))
  await same(`GET ${cups('v2beta1')}`)
  await same(`PUT ${cups('v2')}/a`, cup('a'))
  await same(`PATCH ${cups('v2')}/a/status`, {})
  note('deleted', conditions(await given(`DELETE ${crds}/cups.${group}`)))
  await until(`GET ${cups('v1')}/a`, ({ answer }) => 'deletionTimestamp' in answer.metadata)
  await until(`POST ${cups('v2')}?dryRun=All`, ({ code }) => code > 400, cup('b'))
  await same(`POST ${cups('v2')}`, cup('b'))
  await same(`PATCH ${cups('v1')}/a`, { metadata: { finalizers: [] } })
  await until(`GET ${crds}/cups.${group}`, ({ code }) => code === 404)
})

agree('managed fields that name a version which the CRD does not have', async (session) => {
  const { same, given, until, note, ns } = session
  const group = `${ns}.example.com`
  const versions = [
    { name: 'v2', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
  ]
  await given('POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    ...named(`jars.${group}`),
    spec: { group, scope: 'Namespaced', names: { plural: 'jars', kind: 'Jar' }, versions },
  })
  const jars = `/apis/${group}/v2/namespaces/${ns}/jars`
  await until(`GET ${jars}`, ({ code }) => code === 200)
  const jar = (labels) => ({ apiVersion: `${group}/v2`, kind: 'Jar', ...named('a', { labels }) })
  const { metadata } = await given(`PATCH ${jars}/a?fieldManager=one`, jar({ a: '1' }), applied)
  const managedFields = [{ ...metadata.managedFields[0], apiVersion: `${group}/v1` }]
  // A write that changes nothing else is compared in each entry's version too.
  for (const patch of [{ managedFields }, { labels: { b: '1' } }]) {
    const answer = await same(`PATCH ${jars}/a?fieldManager=two`, { metadata: patch })
    note(
      'managers',
      answer.metadata.managedFields?.map(({ manager, apiVersion }) => [manager, apiVersion]) ?? [],
    )
    await same(`PATCH ${jars}/a?fieldManager=one&dryRun=All`, jar({ a: '1', c: '1' }), applied)
  }
})
