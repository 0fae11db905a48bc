import { spawnSync } from 'node:child_process'
import { createClient, defineController, defineKind, defineResource } from 'evenkeel'
import { ClusterRole, Secret, StorageClass } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { expect, inject, onTestFinished, test } from 'vitest'
import { rolesFor } from '../../../src/runtime/rbac/roles.js'
import { leastPrivilege } from '../../../src/testing/least-privilege.js'
import { startScene } from '../../support/scene.js'

const group = 'scopes.example.com'
const Plot = defineResource({ group, version: 'v1', kind: 'Plot' })
const Region = defineResource({ group, version: 'v1', kind: 'Region', scope: 'Cluster' })
const controllerWith = (rule, options = {}) =>
  defineController(Plot, { rules: [{ verbs: ['list'], ...rule }], reconcile() {}, ...options })

/** What the ClusterRole of a manager that watches one namespace names, and the warnings. */
function printed(rule, options = {}, clusterResources = undefined) {
  const warnings = []
  const roles = rolesFor([controllerWith(rule, options)], {
    ...{ namespace: 'a', namespaces: ['a'], leaderElection: false, clusterResources },
    warn: (warning) => warnings.push(warning),
  })
  const names = (roles.find(({ kind }) => kind === 'ClusterRole')?.rules ?? [])
    .filter(({ verbs }) => verbs.includes(rule.verbs?.[0] ?? 'list'))
    .flatMap(({ apiGroups, resources }) => resources.map((resource) => `${resource}.${apiGroups[0]}`))
  return { names, warnings }
}

test.for([
  [['storage.k8s.io'], ['storageclasses', 'csistoragecapacities'], ['storageclasses.storage.k8s.io']],
  [[''], ['persistentvolumes/status', 'pods'], ['persistentvolumes/status.']],
  [['*'], ['nodes'], ['nodes.', 'nodes.metrics.k8s.io']],
  [['node.k8s.io'], ['*/status'], []],
  [['apps'], ['*'], []],
])('of %j and %j, the ClusterRole has %j', ([apiGroups, resources, names]) => {
  expect(printed({ apiGroups, resources }).names).toEqual(names)
})

test.for([
  ['rbac.authorization.k8s.io', 'clusterrolebindings'],
  ['', 'nodes'],
  ['*', 'nodes'],
])('* in the group %j grants nothing beyond the namespaces, and says so', ([group, example]) => {
  const { names, warnings } = printed({ apiGroups: [group], resources: ['*'], verbs: ['*'] })
  expect(names).toEqual([])
  expect(warnings.join()).toContain(example)
  expect(printed({ apiGroups: ['apps'], resources: ['*'] }).warnings).toEqual([])
})

test("another project's kind gets a warning, unless the controller declares it", () => {
  const rule = { apiGroups: ['maps.example.org'], resources: ['atlases'], verbs: ['delete'] }
  expect(printed(rule)).toEqual({
    names: [],
    warnings: [expect.stringContaining('atlases.maps.example.org')],
  })
  const Atlas = defineKind({ group: 'maps.example.org', version: 'v1', kind: 'Atlas', namespaced: false })
  expect(printed(rule, { reads: [Atlas] })).toEqual({ names: ['atlases.maps.example.org'], warnings: [] })
})

test("in a test, * covers each of the server's own cluster-scoped resources, and no other", () => {
  const { names } = printed({ apiGroups: ['*'], resources: ['*'] }, {}, [])
  // If another test deletes a CRD during discovery, kubectl prints the rest and fails.
  const kubectl = (...args) =>
    spawnSync(inject('kubectl'), ['--kubeconfig', inject('kubeconfig'), ...args], { encoding: 'utf8' }).stdout
  // Other tests add CRDs, and some of those are in groups under k8s.io.
  const before = kubectl('get', 'crds', '-o=name')
  const found = [false, true].map((namespaced) =>
    kubectl('api-resources', `--namespaced=${namespaced}`, '-o=name'),
  )
  const custom = before + kubectl('get', 'crds', '-o=name')
  const [clusterScoped, namespaced] = found.map((text) =>
    text
      .match(/\S+/g)
      .filter((name) => /^[^.]+(\.[^.]+|\..*k8s\.io)?$/.test(name) && !custom.includes(`/${name}\n`))
      .map((name) => (name.includes('.') ? name : `${name}.`)),
  )
  expect(clusterScoped).toContain('nodes.')
  expect(clusterScoped.filter((name) => !names.includes(name))).toEqual([])
  expect(namespaced.filter((name) => names.includes(name))).toEqual([])
})

test("in a test, * reaches every cluster-scoped kind, and nothing in others' namespaces", async () => {
  const { namespace } = await startScene()
  const kubeconfig = inject('kubeconfig')
  await installCrds({ kubeconfig }, [Region])
  const controllers = [controllerWith({ apiGroups: ['*'], resources: ['*'] })]
  const client = createClient({
    kubeconfig: await leastPrivilege({ kubeconfig, controllers, namespaces: [namespace] }),
  })
  onTestFinished(() => client.close())
  for (const kind of [StorageClass, ClusterRole, Region]) await client.list(kind, { metadataOnly: true })
  expect(await client.list(Secret, { namespace })).toEqual([])
  await expect(client.list(Secret, { namespace: 'kube-system' })).rejects.toMatchObject({ code: 403 })
})
