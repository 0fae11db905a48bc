// Compares each entry point's built declarations with its report in api/. With --write, it rewrites the reports.
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor'
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'

const write = process.argv.includes('--write')
const entries = Object.entries(JSON.parse(readFileSync('package.json', 'utf8')).exports)
  .filter(([, file]) => file.endsWith('.js'))
  .map(([name, file]) => ({ name: name.slice(2) || 'evenkeel', types: resolve(file.replace(/js$/, 'd.ts')) }))

const silent = { default: { logLevel: 'none', addToApiReportFile: false } }
const compilerOptions = {
  module: 'NodeNext',
  target: 'ES2023',
  strict: true,
  skipLibCheck: true,
  types: ['node'],
}
const configs = entries.map(({ name, types }) =>
  ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: types,
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
      // A type that is reachable without being exported is a promise too, so it is in the report.
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: resolve('api'),
        reportTempFolder: resolve('.cache/api'),
        includeForgottenExports: true,
      },
      messages: {
        extractorMessageReporting: silent,
        tsdocMessageReporting: silent,
        compilerMessageReporting: silent,
      },
    },
  }),
)

const compilerState = CompilerState.create(configs[0], {
  additionalEntryPoints: entries.map(({ types }) => types),
})
for (const [index, config] of configs.entries()) {
  const options = { compilerState, localBuild: write, messageCallback: (message) => (message.handled = true) }
  if (!Extractor.invoke(config, options).apiReportChanged || write) continue
  console.error(
    `The public API differs from api/${entries[index].name}.api.md. If that is meant, run: npm run api`,
  )
  process.exitCode = 1
}
