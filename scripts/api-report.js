// Compares each entry point's declarations with its report in api/. With --write, it rewrites the reports.
import { CompilerState, Extractor, ExtractorConfig, ExtractorLogLevel } from '@microsoft/api-extractor'
import { execFileSync } from 'node:child_process'
import { rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { entries as published } from './entries.js'

const write = process.argv.includes('--write')

// In dist/, the build has inlined Kubernetes' models, and a report would list every one. So emit declarations here.
const declarations = '.cache/api/declarations'
rmSync(declarations, { recursive: true, force: true })
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc')
const emit = [
  '--emitDeclarationOnly',
  '--outDir',
  declarations,
  '--tsBuildInfoFile',
  `${declarations}/.tsbuildinfo`,
]
execFileSync(process.execPath, [tsc, '-p', 'tsconfig.build.json', '--noCheck', ...emit], { stdio: 'inherit' })

const entries = published.map(({ name, types }) => ({
  name: name.slice(2) || 'evenkeel',
  types: resolve(types.replace('./dist', declarations)),
}))

const silent = { default: { logLevel: ExtractorLogLevel.None, addToApiReportFile: false } }
const compilerOptions = {
  module: 'NodeNext',
  target: 'ES2023',
  strict: true,
  skipLibCheck: true,
  types: ['node'],
}
/** @param {{ name: string, types: string }} entry */
const configOf = ({ name, types }) =>
  ExtractorConfig.prepare({
    configObjectFullPath: undefined,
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
  })

const compilerState = CompilerState.create(
  configOf({ name: 'evenkeel', types: resolve(declarations, 'index.d.ts') }),
  {
    additionalEntryPoints: entries.map(({ types }) => types),
  },
)
for (const entry of entries) {
  const { apiReportChanged } = Extractor.invoke(configOf(entry), {
    compilerState,
    localBuild: write,
    messageCallback: (message) => (message.handled = true),
  })
  if (!apiReportChanged || write) continue
  console.error(`The public API differs from api/${entry.name}.api.md. If that is meant, run: npm run api`)
  process.exitCode = 1
}
