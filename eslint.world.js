// The core takes time, randomness and ids only from its World, so that a run can be played again exactly.

const message = 'Take time, randomness and ids from the World (src/kube/world.ts).'

const timers = ['setTimeout', 'setInterval', 'setImmediate']
const globalNames = [...timers, 'performance', 'crypto']
const randomOfCrypto = '^(random|pseudoRandom|getRandomValues$|generate|webcrypto$|subtle$|default$)'

const properties = [
  ['Date', 'now'],
  ['Math', 'random'],
  ['AbortSignal', 'timeout'],
  ['process', 'hrtime'],
  ['process', 'uptime'],
  ...globalNames.flatMap((name) => [
    ['globalThis', name],
    ['global', name],
  ]),
]

const imports = [
  { regex: '^(node:)?(timers(/promises)?|perf_hooks)$' },
  { regex: '^(node:)?crypto$', importNamePattern: randomOfCrypto },
  { regex: '/(clock|index)\\.js$', importNames: ['systemClock'] },
]

const syntax = [
  'NewExpression[callee.name="Date"][arguments.length=0]',
  'CallExpression[callee.name="Date"]',
  'ImportExpression[source.value=/^(node:)?(timers|perf_hooks|crypto)/]',
]

const restrictImports = (...more) => [
  'error',
  { patterns: [...imports, ...more].map((each) => ({ ...each, message })) },
]

const core = {
  files: ['src/{runtime,kube,failure}/**/*.ts'],
  ignores: [
    // These make the real World, and the defaults of public helpers.
    'src/kube/real-world.ts',
    'src/failure/defaults.ts',
    // These are below Send.
    'src/kube/{http,auth}/**',
    // A TLS key must not follow from a seed.
    'src/runtime/webhooks/certificates/issue.ts',
  ],
  rules: {
    'no-restricted-globals': ['error', ...globalNames.map((name) => ({ name, message }))],
    'no-restricted-properties': [
      'error',
      ...properties.map(([object, property]) => ({ object, property, message })),
    ],
    'no-restricted-syntax': ['error', ...syntax.map((selector) => ({ selector, message }))],
    'no-restricted-imports': restrictImports(
      { regex: '/real-world\\.js$' },
      { regex: '(^\\.|/failure)/defaults\\.js$' },
    ),
  },
}

/** Public functions begin here, so these may ask for the real World or the defaults. */
const entries = {
  files: [
    'src/runtime/manager/manager.ts',
    'src/kube/client.ts',
    'src/failure/{backoff,conflict-retry,retry-after}.ts',
  ],
  rules: { 'no-restricted-imports': restrictImports() },
}

export const worldRules = [core, entries]
