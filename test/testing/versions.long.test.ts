import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { testedVersions } from '../../src/testing/programs/catalogue.js'

const checkout = fileURLToPath(new URL('../..', import.meta.url))

test.for(Object.values(testedVersions))(
  "the core's cluster tests pass on Kubernetes %s",
  async (version, { signal }) => {
    const tests = spawn(process.execPath, ['scripts/test.js', 'core', '--project=*core-cluster'], {
      cwd: checkout,
      env: { ...process.env, EVENKEEL_KUBERNETES_VERSION: version },
      stdio: ['ignore', 'inherit', 'inherit'],
      signal,
    })
    expect(await once(tests, 'exit')).toEqual([0, null])
  },
)
