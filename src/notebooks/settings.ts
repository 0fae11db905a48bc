import { UsageError } from '../observe/index.js'
import { dnsSubdomainPattern } from '../workloads/index.js'

/** Options of `createNotebookControllers`. Each that is left out comes from its environment variable. */
export interface NotebookOptions {
  /** `GIT_INIT_IMAGE`: has git, ssh and sh. Default: a release of `docker.io/alpine/git`. */
  gitImage?: string
  /** `NOTEBOOK_BUILD_IMAGE`: has buildah and sh. Default: a release of `quay.io/buildah/stable`. */
  buildImage?: string
  /** `NOTEBOOK_BUILD_PRIVILEGED`: runs buildah in a privileged container. Default: false. */
  buildPrivileged?: boolean
  /** `NOTEBOOK_REGISTRY`: where built images go, such as `registry.example.com/notebooks`. Default: none. */
  registry?: string
  /** `NOTEBOOK_REGISTRY_SECRET`: a Docker config Secret for `registry`, in each job's namespace. Default: none. */
  registrySecret?: string
  /** `NOTEBOOK_REGISTRY_INSECURE`: reaches the host of `registry` without verified TLS. Default: false. */
  registryInsecure?: boolean
  /** `NOTEBOOK_RUN_AS_USER`: the user id of notebooks, or `auto` to leave it to the cluster. Default: 1000. */
  runAsUser?: number | 'auto'
  /** Default: `process.env`. */
  env?: Readonly<Record<string, string | undefined>>
}

type Optional = 'gitImage' | 'registry' | 'registrySecret'
export type Settings = Required<Omit<NotebookOptions, 'env' | Optional>> & Pick<NotebookOptions, Optional>

export const imagePattern = /^[a-zA-Z0-9[][\w.:/@[\]-]*$/
export const registryPattern = /^[a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*$/

const image = { pattern: imagePattern, expected: 'an image, such as registry.example.com/tools:1' }
const flag = { pattern: /^(true|false)$/, expected: 'true or false' }
const sources = {
  gitImage: { variable: 'GIT_INIT_IMAGE', ...image },
  buildImage: { variable: 'NOTEBOOK_BUILD_IMAGE', ...image },
  buildPrivileged: { variable: 'NOTEBOOK_BUILD_PRIVILEGED', ...flag },
  registry: {
    variable: 'NOTEBOOK_REGISTRY',
    pattern: registryPattern,
    expected: 'a host and a path with no scheme, such as registry.example.com/notebooks',
  },
  registrySecret: {
    variable: 'NOTEBOOK_REGISTRY_SECRET',
    pattern: dnsSubdomainPattern,
    expected: 'the name of a Secret',
  },
  registryInsecure: { variable: 'NOTEBOOK_REGISTRY_INSECURE', ...flag },
  runAsUser: {
    variable: 'NOTEBOOK_RUN_AS_USER',
    pattern: /^(auto|[1-9]\d{0,8}|1\d{9})$/,
    expected: 'a user id above 0, or auto',
  },
}

export function readSettings({ env = process.env, ...options }: NotebookOptions = {}): Settings {
  const unknown = Object.keys(options).find((name) => !(name in sources))
  if (unknown)
    throw new UsageError(`There is no option "${unknown}". Use env, ${Object.keys(sources).join(', ')}.`)

  function read(name: keyof typeof sources): string | undefined {
    const { variable, pattern, expected } = sources[name]
    const value = String(options[name] ?? env[variable] ?? '').trim()
    if (value === '' || pattern.test(value)) return value || undefined
    const source = options[name] === undefined ? variable : name
    throw new UsageError(`${source} is ${JSON.stringify(value)}. It must be ${expected}.`)
  }

  const user = read('runAsUser') ?? '1000'
  const settings: Settings = {
    gitImage: read('gitImage'),
    buildImage: read('buildImage') ?? 'quay.io/buildah/stable:v1.41',
    buildPrivileged: read('buildPrivileged') === 'true',
    registry: read('registry'),
    registrySecret: read('registrySecret'),
    registryInsecure: read('registryInsecure') === 'true',
    runAsUser: user === 'auto' ? user : Number(user),
  }
  if (!settings.registry && (settings.registrySecret || settings.registryInsecure))
    throw new UsageError(
      "The registry's secret or insecure flag is set, but NOTEBOOK_REGISTRY is not. Set it too.",
    )
  return settings
}
