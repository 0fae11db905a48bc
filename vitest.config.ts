import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url))
const named = (suffix: string) => [`{test,examples}/**/*${suffix}`]

export default defineConfig({
  resolve: {
    alias: [
      { find: /^evenkeel$/, replacement: source('index.ts') },
      { find: /^evenkeel\/kinds$/, replacement: source('kube/kinds.ts') },
      { find: /^evenkeel\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    maxWorkers: 2,
    hookTimeout: 300_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 50 } },
    projects: [
      {
        extends: true,
        test: {
          name: 'quick',
          include: named('.test.ts'),
          exclude: ['**/*.{cluster,node}.test.ts'],
          testTimeout: 60_000,
        },
      },
      {
        extends: true,
        test: {
          name: 'cluster',
          include: named('.cluster.test.ts'),
          globalSetup: 'test/support/shared-cluster.ts',
          testTimeout: 240_000,
          sequence: { groupOrder: 1 },
        },
      },
      {
        extends: true,
        test: {
          name: 'node',
          include: named('.node.test.ts'),
          testTimeout: 400_000,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
})
