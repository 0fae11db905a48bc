import js from '@eslint/js'
import { defineConfig, globalIgnores } from 'eslint/config'
import globals from 'globals'
import tseslint from 'typescript-eslint'

// A folder may import only from those after it. The systems share one level and never meet.
const systems = ['agents', 'notebooks', 'resctrl']
const core = ['testing', 'runtime', 'resource', 'kube', 'failure', 'observe']

const forbid = (folder, regex, message) => ({
  files: [`src/${folder}/**`],
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
})

const importDirection = [
  ...core.map((folder, level) => {
    const above = ['cli', ...systems, ...core.slice(0, level)].join('|')
    return forbid(
      folder,
      `^evenkeel|^(\\.\\./)+((${above})/|index\\.js)`,
      'Imports point down the layers only.',
    )
  }),
  ...systems.map((folder) => {
    const closed = ['cli', ...systems, ...core].join('|')
    return forbid(
      folder,
      `^evenkeel|^(\\.\\./)+(?!kube/kinds\\.js|observe/index\\.js)(${closed})/`,
      'A system uses the public exports alone: index.js, kube/kinds.js and observe/index.js.',
    )
  }),
]

export default defineConfig(
  globalIgnores(['dist', '.cache', '**/target']),
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.ts'], extends: [tseslint.configs.recommended] },
  {
    files: ['src/**/*.ts', 'examples/**/*.ts'],
    ignores: ['**/*.test.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-non-null-assertion': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  importDirection,
)
