import { dirname, relative, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config'
import { SlowestFirst } from './test/support/sequencer.js'

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url))
const built = (path: string) => fileURLToPath(new URL(`dist/${path}`, import.meta.url))

// A file's suffix says what it needs, and its folder whether it belongs to the core.
const named = (suffix: string) => `{test,examples}/**/*${suffix}.test.ts`
const coreOnCluster = [
  'test/{runtime,kube,resource,schemas,failure,observe}/**/*.cluster.test.ts',
  'test/testing/{proxy,rival,scripted-pods}.cluster.test.ts',
  'examples/**/*.cluster.test.ts',
]
/** What `npm test` runs on the real server too. The rest of the core's tests get there in `test:all`. */
const shortRun = ['test/runtime/guarantees.cluster.test.ts', 'examples/greeting/*.cluster.test.ts']
const sharedCluster = 'test/support/shared-cluster.ts'

/** These run in `test:all` too. In `test:long` they try every plan and variant, at full size. */
const scalable = [
  'test/**/{load,shard-chaos}.cluster.test.ts',
  'test/testing/check/right.cluster.test.ts',
  'test/webhooks/upgrade.cluster.test.ts',
  'test/notebooks/{tiers.node,tekton.node,runner.tools}.test.ts',
]

const project = (
  name: string,
  test: TestProjectInlineConfiguration['test'],
): TestProjectInlineConfiguration => ({ extends: true, test: { name, ...test } })

/** These run the build, since vitest's modules would cost a simulation half of its speed. */
const simulations = (name: string, test?: TestProjectInlineConfiguration['test']) => ({
  ...project(name, {
    include: [named('.simulation')],
    server: { deps: { external: [/\/dist\//] } },
    ...test,
  }),
  plugins: [
    {
      name: 'built',
      enforce: 'pre' as const,
      resolveId(id: string, importer = '') {
        const path = resolve(dirname(importer), id)
        return path.startsWith(source('')) ? built(relative(source(''), path).replace(/\.ts$/, '.js')) : null
      },
    },
  ],
})

export default defineConfig({
  resolve: {
    alias: [
      { find: /^evenkeel$/, replacement: source('index.ts') },
      { find: /^evenkeel\/kinds$/, replacement: source('kube/kinds.ts') },
      { find: /^evenkeel\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    // Most tests wait for a server for much of their time, so three keep two cores busy.
    maxWorkers: 3,
    sequence: { sequencer: SlowestFirst },
    testTimeout: 240_000,
    hookTimeout: 300_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 50 } },
    // scripts/test.js chooses projects by the first word of their names.
    projects: [
      project('core-unit', {
        include: [named('')],
        exclude: [named('.{cluster,node,tools,package,simulation,long}')],
        testTimeout: 60_000,
      }),
      project('core-memory', {
        include: coreOnCluster,
        // It asks which CRDs the real server refuses, and the model takes any schema.
        exclude: ['test/resource/installable.cluster.test.ts'],
        provide: { inMemory: true },
        globalSetup: sharedCluster,
      }),
      project('core-cluster', { include: shortRun, globalSetup: sharedCluster }),
      project('extra-core-cluster', {
        include: coreOnCluster,
        exclude: shortRun,
        globalSetup: sharedCluster,
      }),
      project('extra-cluster', {
        include: [named('.cluster')],
        exclude: coreOnCluster,
        globalSetup: sharedCluster,
      }),
      {
        ...project('extra-oldest-zod', {
          include: ['test/resource/!(installable.cluster).test.ts'],
          globalSetup: sharedCluster,
        }),
        resolve: { alias: [{ find: /^zod$/, replacement: 'zod-oldest' }] },
      },
      simulations('extra-simulation'),
      project('extra-tools', { include: [named('.{tools,package}')] }),
      project('extra-node', { include: [named('.node')], testTimeout: 400_000 }),
      project('long-exhaustive', {
        include: scalable,
        provide: { exhaustive: true },
        globalSetup: sharedCluster,
        testTimeout: 7_200_000,
      }),
      simulations('long-simulation', { provide: { exhaustive: true }, testTimeout: 7_200_000 }),
      // One at a time, since the soak judges memory and leases on the real clock.
      project('long-serial', {
        include: [named('.long')],
        maxWorkers: 1,
        sequence: { groupOrder: 1 },
        testTimeout: 1_800_000,
      }),
    ],
  },
})
