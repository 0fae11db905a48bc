import { ESLint } from 'eslint'
import tseslint from 'typescript-eslint'
import { expect, test } from 'vitest'

// The project's own configuration, without the rules that need a file to exist.
const eslint = new ESLint({ overrideConfig: tseslint.configs.disableTypeChecked })

async function isRefused(code: string, file: string) {
  const [{ messages, fatalErrorCount }] = await eslint.lintText(code, { filePath: `src/${file}` })
  expect(fatalErrorCount).toBe(0)
  return messages.some(({ message }) => message.includes('from the World'))
}

test.each([
  'Date.now()',
  'new Date()',
  'Date()',
  'performance.now()',
  'process.hrtime.bigint()',
  'Math.random()',
  'const { random } = Math',
  'setTimeout(() => {})',
  'setInterval(() => {})',
  'setImmediate(() => {})',
  'globalThis.setTimeout(() => {})',
  'AbortSignal.timeout(1)',
  'crypto.randomUUID()',
  "import { setTimeout } from 'node:timers'",
  "import { setImmediate } from 'node:timers/promises'",
  "await import('node:timers/promises')",
  "import { performance } from 'node:perf_hooks'",
  "import { randomUUID } from 'node:crypto'",
  "import { randomBytes as bytes } from 'node:crypto'",
  "import { getRandomValues } from 'crypto'",
  "import crypto from 'node:crypto'",
  "import * as crypto from 'node:crypto'",
  "import { systemClock } from '../observe/clock.js'",
  "import { systemClock } from '../observe/index.js'",
  "import { realWorld } from '../kube/real-world.js'",
  "import { helperDefaults } from '../failure/defaults.js'",
])('the core may not say %s', { timeout: 60_000 }, async (code) => {
  for (const folder of ['runtime', 'kube', 'failure'])
    expect(await isRefused(code, `${folder}/new.ts`)).toBe(true)
})

test.each([
  ['new Date(5)', 'runtime/new.ts'],
  ["import { createHash } from 'node:crypto'", 'runtime/new.ts'],
  ["import { sleep } from '../observe/clock.js'", 'runtime/new.ts'],
  ['Math.random()', 'kube/real-world.ts'],
  ['Date.now()', 'kube/http/new.ts'],
])('%s is allowed in %s', { timeout: 60_000 }, async (code, file) => {
  expect(await isRefused(code, file)).toBe(false)
})
