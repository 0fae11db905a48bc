import { execFile } from 'node:child_process'
import { basename } from 'node:path'
import { promisify } from 'node:util'
import { installCrds } from 'evenkeel/testing'
import { expect, test } from 'vitest'
import { Widget, widgetScene } from './support.js'

test('one new object with one child runs no function of a feature that its controller does not use', async () => {
  const t = await widgetScene()
  await installCrds(t, [Widget])
  const script = ['test/runtime/one-object.js', t.kubeconfig, t.namespace]
  const { loaded, ran } = JSON.parse((await promisify(execFile)(process.execPath, script)).stdout)
  const ranIn = (pattern: RegExp) =>
    Object.keys(ran)
      .filter((file) => pattern.test(file))
      .map((file) => basename(file))
      .sort()
  // Every controller has these: none has an option that switches it on.
  expect(ranIn(/^runtime\/features\//)).toEqual([
    'budget',
    'owner-record',
    'pause',
    'recorded-wait',
    'rename',
  ])
  expect(ranIn(/^runtime\/children\//)).toEqual([
    'apply-child',
    'apply-owned',
    'belonging',
    'copied-marks',
    'with-owner',
  ])
  expect(ranIn(/^runtime\/(capacity|leader|webhooks)\/|traced|tracing|spans/)).toEqual(['budget'])
  expect(loaded.filter((file) => file.includes('outside')).sort()).toEqual([
    'runtime/define/define-outside',
    'runtime/features/outside/index',
  ])
})
