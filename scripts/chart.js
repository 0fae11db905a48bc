// Writes the chart's CRDs and RBAC rules from the controllers' code. With --check, it only says whether they are current.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { load } from './load.js'

/** @type {typeof import('../src/cli/modules.js')} */
const { loadControllers } = await load('src/cli/modules.ts')
/** @type {typeof import('../src/cli/yaml-output.js')} */
const { asYaml } = await load('src/cli/yaml-output.ts')
/** @type {typeof import('../src/resource/crd.js')} */
const { crdOf } = await load('src/resource/crd.ts')
/** @type {typeof import('../src/runtime/define/definitions.js')} */
const { resourcesOf } = await load('src/runtime/define/definitions.ts')
/** @type {typeof import('../src/runtime/rbac/roles.js')} */
const { rolesFor } = await load('src/runtime/rbac/roles.ts')

/** Removing a CRD removes its objects, which no uninstall should do by itself. @param {ReturnType<typeof crdOf>} crd */
const kept = (crd) => ({
  ...crd,
  metadata: {
    ...crd.metadata,
    annotations: { ...crd.metadata.annotations, 'helm.sh/resource-policy': 'keep' },
  },
})

/**
 * The rules by where they apply: cluster-wide, in each watched namespace, and beside the Lease.
 *
 * @param {import('evenkeel').Definition[]} controllers
 */
function rulesOf(controllers) {
  /** @type {Record<string, unknown>} */
  const places = { cluster: [], watched: [], lease: [] }
  const options = { namespace: 'lease', namespaces: ['watched'], leaderElection: true }
  for (const role of rolesFor(controllers, options)) {
    if (!('rules' in role)) continue
    const place = role.metadata.namespace ?? 'cluster'
    if (!places[place]) throw new Error(`The chart cannot grant permissions in the namespace ${place}`)
    places[place] = role.rules
  }
  return places
}

/** @type {Record<string, object[]>} */
const files = {}
const rules = {}
for (const module of ['agents', 'notebooks']) {
  const controllers = await loadControllers([module])
  const { lease, ...own } = rulesOf(controllers)
  Object.assign(rules, { lease, [module]: own })
  files[`${module}-crds.yaml`] = resourcesOf(controllers).map(crdOf).map(kept)
}
files['rules.yaml'] = [rules]

for (const [name, objects] of Object.entries(files)) {
  const path = `charts/evenkeel/generated/${name}`
  const file = new URL(`../${path}`, import.meta.url)
  const text = `# Written by scripts/chart.js. Change the controller, not this file.\n${asYaml(objects)}`
  if (!process.argv.includes('--check')) writeFileSync(file, text)
  else if (!existsSync(file) || readFileSync(file, 'utf8') !== text) {
    console.error(`${path} differs from the code. Run: node scripts/chart.js`)
    process.exitCode = 1
  }
}
