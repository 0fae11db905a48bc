import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { lacks } from '../support/requires.js'
import { monitoring } from './support/chart.js'
import { promtool, whyNo } from './support/tools.js'

const ours = 'namespace="agents", job="agents-controllers"'
const ofController = (name: string) => `${name}{${ours}, controller="agentrun", pod="a"}`
const [reconciles, conflicts, conflictsUsedUp, retriesUsedUp, parked] = [
  'controller_runtime_reconcile_total',
  'evenkeel_conflicts_total',
  'evenkeel_conflict_retries_exhausted_total',
  'evenkeel_retries_exhausted_total',
  'evenkeel_parked_objects',
].map(ofController)
const leads = (pod: string) => `leader_election_master_status{${ours}, pod="${pod}"}`
const shard = (pod: string) => `leader_election_master_status{${ours}, pod="${pod}", name="x-shard-1"}`
const unlisted = `evenkeel_list_failing{${ours}, pod="a", resource="agentruns"}`
const waiting = 'evenkeel_resctrl_pods_waiting{namespace="agents", job="agents-resctrl", node="n"}'
const healthy = { [leads('a')]: '1x40', [leads('b')]: '0x40', [reconciles]: '0+100x40' }

describe.skipIf(lacks(whyNo('helm', 'promtool')))('promtool', () => {
  let cwd: string, queries: string[]
  const write = (name: string, value: object) => writeFileSync(join(cwd, name), JSON.stringify(value))
  beforeAll(async () => {
    cwd = mkdtempSync(join(tmpdir(), 'evenkeel-alerts-'))
    const rendered = await monitoring()
    queries = rendered.queries
    write('rules.json', rendered.rules)
    return () => rmSync(cwd, { recursive: true })
  })

  test("accepts the alert rules and the dashboard's queries", async () => {
    const rules = queries.map((query, index) => ({
      record: `panel_${index}`,
      expr: query.replaceAll('$__rate_interval', '5m'),
    }))
    write('panels.json', { groups: [{ name: 'panels', rules }] })
    const said = await promtool(['check', 'rules', 'rules.json', 'panels.json'], { cwd })
    expect(said).toMatch(new RegExp(`SUCCESS: 8 rules.*SUCCESS: ${queries.length} rules`, 's'))
  })

  // Samples are a minute apart: 0+6x40 rises by 6 forty times.
  test.each([
    ['conflicts in 6% of reconciles', { [conflicts]: '0+6x40' }, 'ConflictRateHigh'],
    ['conflicts in 4%', { [conflicts]: '0+4x40' }, undefined],
    ['one burst of conflicts', { [conflicts]: '0x10 900x30', [conflictsUsedUp]: '0x10 9x30' }, undefined],
    ['conflict retries used up again and again', { [conflictsUsedUp]: '0+1x40' }, 'ConflictRetriesExhausted'],
    ['one object given up', { [retriesUsedUp]: '0x30 1x10' }, 'RetriesExhausted'],
    ['objects parked throughout', { [parked]: '2x40' }, 'ParkedTooLong'],
    ['a queue that empties once', { [parked]: '2x20 0 2x20' }, undefined],
    ['only standbys', { [leads('a')]: '1x20 0x20' }, 'NoLeader'],
    ['no replica at all', { [leads('a')]: '1x9 stale', [leads('b')]: '0x9 stale' }, 'NoLeader'],
    ['a failover', { [leads('a')]: '1x20 stale', [leads('b')]: '0x22 1x18' }, undefined],
    ['a shard that no replica takes', { [shard('a')]: '0x40', [shard('b')]: '0x40' }, 'ShardNotHeld'],
    ['a shard that moves', { [shard('a')]: '1x20 0x20', [shard('b')]: '0x22 1x18' }, undefined],
    ['a kind that cannot be listed', { [unlisted]: '0x10 1x30' }, 'ListFailing'],
    ['a list that fails for a moment', { [unlisted]: '0x10 1x2 0x28' }, undefined],
    ['a node out of RMIDs', { [waiting]: '3x40' }, 'ResctrlPodsWaiting'],
  ])('%s', async (_, series, alert) => {
    const input_series = Object.entries({ ...healthy, ...series }).map(([series, values]) => ({
      series,
      values,
    }))
    const everFired = {
      expr: 'max by (alertname, namespace) (max_over_time(ALERTS{alertstate="firing"}[40m]))',
      eval_time: '40m',
      exp_samples: alert ? [{ labels: `{alertname="Evenkeel${alert}", namespace="agents"}`, value: 1 }] : [],
    }
    const tests = [{ interval: '1m', input_series, promql_expr_test: [everFired] }]
    write('test.json', { rule_files: ['rules.json'], tests })
    expect(await promtool(['test', 'rules', 'test.json'], { cwd })).toContain('SUCCESS')
  })
})
