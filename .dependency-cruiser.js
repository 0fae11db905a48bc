// The import rules of src, checked by `npm run lint`. Type-only and dynamic imports count too.

const systems = ['agents', 'notebooks', 'resctrl']

// Each list goes from high to low. A folder may import only from the folders after it.
const layers = [
  'cli',
  systems.join('|'),
  'command-line',
  'testing',
  'loader',
  'runtime',
  'git',
  'schemas',
  'workloads',
  'resource',
  'kube',
  'failure',
  'observe',
  'base',
]
const runtimeLayers = [
  'manager',
  'webhooks',
  'controller',
  'features',
  'reconcile',
  'children',
  'write',
  'capacity',
  'rbac',
  'leader',
  'telemetry',
  'watches',
  'ownership',
  'define',
  'cache',
  'managed-fields',
  'state',
]

const mainEntry = '^src/index\\.ts$'
const lightEntries = '^src/(observe|failure|workloads|schemas|git)/index\\.ts$'
const kindsEntry = '^src/kube/kinds\\.ts$'
const bundledLibrary = '^src/base/protobuf\\.ts$'
// A system needs these for data that is stored already. Exporting them would make them everyone's API.
const forStoredData = '^src/(kube/json-text|workloads/names|git/scripts)\\.ts$'
const storesData = '/(earlier-releases|decide/names)\\.ts$'
const systemCommands = `^src/(${systems.join('|')})/commands/`

const inside = (parent, folders) => `^${parent}/(${folders.join('|')})/`

const layerRules = (parent, order) => [
  ...order.slice(1).map((folder, index) => ({
    name: 'layers',
    comment: `Imports in ${parent} point down: ${order.join(' > ')}.`,
    from: { path: inside(parent, [folder]) },
    to: { path: inside(parent, order.slice(0, index + 1)) },
  })),
  {
    name: 'folder-without-layer',
    comment: `Give each new folder of ${parent} its place in .dependency-cruiser.js.`,
    from: { path: `^${parent}/[^/]+/`, pathNot: inside(parent, order) },
    to: {},
  },
]

const rules = [
  { name: 'file-cycle', from: {}, to: { circular: true } },
  { name: 'folder-cycle', scope: 'folder', from: {}, to: { circular: true } },
  {
    name: 'unresolved',
    comment: 'The other rules cannot check an import that does not resolve.',
    from: {},
    to: { couldNotResolve: true },
  },
  {
    name: 'self-import',
    comment: "Import by a relative path. The package's own name resolves to dist.",
    from: {},
    to: { path: '^(dist/|evenkeel($|/))' },
  },
  ...layerRules('src', layers),
  ...layerRules('src/runtime', runtimeLayers),
  {
    name: 'feature-named',
    comment: 'Only the list of features imports one. That also fixes their order.',
    from: { pathNot: '^src/runtime/features/(index\\.ts$|by-label/|outside/)' },
    to: { path: '^src/runtime/features/', pathNot: '^src/runtime/features/(index|registry)\\.ts$' },
  },
  {
    name: 'main-entry',
    comment: 'src/index.ts is above the core, which imports the file that it needs.',
    from: { pathNot: inside('src', ['cli', ...systems]) },
    to: { path: mainEntry },
  },
  {
    name: 'public-exports-only',
    comment: 'Apart from its commands, a system uses only the public entry points, as any user does.',
    from: { path: inside('src', systems), pathNot: systemCommands },
    to: {
      path: '^src/',
      pathNot: ['^src/$1/', mainEntry, lightEntries, kindsEntry, forStoredData, bundledLibrary],
    },
  },
  {
    name: 'private-for-stored-data-only',
    comment:
      'In a system, only the files that keep stored names and objects valid use these private modules.',
    from: { path: inside('src', systems), pathNot: storesData },
    to: { path: forStoredData },
  },
  {
    name: 'systems-apart',
    comment: 'No system imports another.',
    from: { path: inside('src', systems) },
    to: { path: inside('src', systems), pathNot: '^src/$1/' },
  },
  {
    name: 'commands-on-top',
    comment: "Only the program imports a system's commands, so its library does not load commander.",
    from: { pathNot: ['^src/cli/program\\.ts$', systemCommands] },
    to: { path: systemCommands },
  },
  {
    name: 'resctrl-without-runtime',
    comment: 'The resctrl agent runs on every node, so it does not load the runtime or zod.',
    // Only --pod-priority reads pods, and it imports their kind when it runs.
    from: { path: '^src/resctrl/', pathNot: '/commands/pod-choice\\.ts$' },
    to: { path: [mainEntry, kindsEntry] },
  },
]

export default {
  forbidden: rules.map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    tsPreCompilationDeps: true,
    exclude: { path: 'node_modules/' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'node', 'default', 'types'],
    },
  },
}
