import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { Readable } from 'node:stream'
import { parse, parseAllDocuments } from 'yaml'
import { runProgram } from '../../../src/testing/programs/run.js'
import { toolPath } from './tools.js'

export const chart = fileURLToPath(new URL('../../../charts/evenkeel', import.meta.url))
export const everything = parse(readFileSync(new URL('everything.yaml', import.meta.url), 'utf8'))

/** Runs Helm with these values as a file. With no kubeconfig, it has no cluster. */
export const helm = (args: string[], values = {}, kubeconfig = '/dev/null') =>
  runProgram(toolPath('helm'), [...args, '--values=-', `--kubeconfig=${kubeconfig}`], {
    input: Readable.from([JSON.stringify(values)]),
  })

export async function render(values = {}, { release = 'agents', namespace = 'agents', flags = [] } = {}) {
  const text = await helm(['template', release, chart, '-n', namespace, ...flags], values)
  const objects = parseAllDocuments(text, { version: '1.1' }).flatMap((each) => each.toJS() ?? [])
  const all = (kind: string) => objects.filter((object) => object.kind === kind)
  return { objects, all, pod: (kind = 'Deployment') => all(kind)[0].spec.template.spec }
}

/** The alert rules, and the queries of the dashboard's panels, as the chart installs them. */
export async function monitoring() {
  const { all } = await render(everything)
  const { panels } = JSON.parse(all('ConfigMap')[0].data['evenkeel.json'])
  const queries: string[] = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr))
  return { rules: all('PrometheusRule')[0].spec, queries }
}
