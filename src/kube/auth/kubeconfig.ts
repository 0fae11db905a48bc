import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, dirname, join, resolve } from 'node:path'
import { z } from 'zod'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { decodeText } from '../text.js'
import { readYaml } from '../yaml/read.js'

// kubectl writes `null` and '' for what is not set.
const optional = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional())
const text = optional(z.string())
// kubectl reads YAML 1.1, in which `yes` and `off` are booleans too.
const flag = optional(z.stringbool())

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: optional(z.array(z.object({ name: z.string(), extension: z.unknown() }))),
})

const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: optional(z.array(z.coerce.string())),
  env: optional(z.array(z.object({ name: z.string(), value: z.coerce.string() }))),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: flag,
})

// Each provider has settings of its own. Those that are not text or a number mean nothing to any of them.
const setting = optional(z.union([z.string(), z.number().transform(String)])).catch(undefined)

// Settings that are not valid are dropped and do not fail the file, since they may belong to another user.
const providerSchema = z
  .object({
    name: z.string(),
    config: z
      .looseObject({
        exec: execSchema
          .extend({ apiVersion: z.string().default('client.authentication.k8s.io/v1beta1') })
          .optional()
          .catch(undefined),
      })
      .catch({}),
  })
  .transform(({ name, config: { exec, ...settings } }) => ({
    name,
    exec,
    config: z.record(z.string(), setting).parse(settings),
  }))

const userSchema = z.object({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': optional(z.array(z.string())),
  'as-user-extra': optional(z.record(z.string(), z.array(z.string()))),
  exec: optional(execSchema),
  'auth-provider': optional(providerSchema),
})

const name = z.coerce.string()
const fileSchema = z.object({
  'current-context': optional(name),
  clusters: optional(z.array(z.object({ name, cluster: optional(clusterSchema) }))),
  users: optional(z.array(z.object({ name, user: optional(userSchema) }))),
  contexts: optional(
    z.array(
      z.object({
        name,
        context: optional(
          z.object({ cluster: optional(name), user: optional(name), namespace: optional(name) }),
        ),
      }),
    ),
  ),
})

type Kubeconfig = z.infer<typeof fileSchema>
export type ClusterEntry = z.infer<typeof clusterSchema> & { server: string }
export type UserEntry = z.infer<typeof userSchema>
export type ExecEntry = z.infer<typeof execSchema>
export type ProviderEntry = z.infer<typeof providerSchema>
export type ProviderConfig = ProviderEntry['config']

/** One context of a kubeconfig, or its in-cluster equivalent. Paths are absolute. */
export interface ClusterConfig {
  cluster: ClusterEntry
  user: UserEntry
  namespace: string
}

/** Which cluster to talk to. */
export interface AccessOptions {
  /** One path, or several as in `KUBECONFIG`. Default: `KUBECONFIG`, then in-cluster, then `~/.kube/config`. */
  kubeconfig?: string
  /** With one, a pod's own account is never used. Default: the kubeconfig's current context. */
  context?: string
}

export function findClusterConfig({
  kubeconfig = process.env.KUBECONFIG,
  context,
}: AccessOptions = {}): ClusterConfig {
  if (kubeconfig) return readKubeconfigs(kubeconfig.split(delimiter).filter(Boolean), context)
  // A pod's own account has no contexts, so one that is named must be in a file.
  if (process.env.KUBERNETES_SERVICE_HOST && context === undefined) return inClusterConfig(process.env)
  const home = join(homedir(), '.kube', 'config')
  if (existsSync(home)) return readKubeconfigs([home], context)
  if (context !== undefined) {
    throw new UsageError(
      `There is no context "${context}": KUBECONFIG is not set, and ${home} does not exist. Set KUBECONFIG, or name no context.`,
    )
  }
  throw new UsageError(
    `No cluster is configured: KUBECONFIG is not set, ${home} does not exist, and this is not a pod. ` +
      'Set KUBECONFIG, or use "evenkeel dev" for a private cluster.',
  )
}

export function inClusterConfig(
  env: NodeJS.ProcessEnv,
  folder = '/var/run/secrets/kubernetes.io/serviceaccount',
): ClusterConfig {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = env
  if (!existsSync(join(folder, 'token'))) {
    throw new UsageError(
      `This pod has no token in ${folder}. Set automountServiceAccountToken: true, or KUBECONFIG.`,
    )
  }
  return {
    cluster: {
      server: `https://${host.includes(':') ? `[${host}]` : host}:${port}`,
      'certificate-authority': join(folder, 'ca.crt'),
    },
    user: { tokenFile: join(folder, 'token') },
    namespace: readFileSync(join(folder, 'namespace'), 'utf8').trim(),
  }
}

// As with kubectl, missing files are skipped and the first file to define a name wins.
function readKubeconfigs(paths: string[], chosen: string | undefined): ClusterConfig {
  const files = paths.filter((path) => existsSync(path)).map(readKubeconfig)
  const source = `The kubeconfig ${paths.join(delimiter)}`
  if (files.length === 0)
    throw new UsageError(`${source} does not exist. Correct KUBECONFIG or --kubeconfig.`)
  return contextIn(files, chosen, source)
}

/**
 * Reads a kubeconfig that someone else may have written. If it could name a file or a program, they could have our
 * own token sent to their server, or run commands here.
 */
export function clusterConfigIn(text: string, chosen: string | undefined): ClusterConfig {
  if (!text.trim()) throw new UsageError('kubeconfigText is empty. Give the text of a kubeconfig.')
  const file = parseKubeconfig(
    () => text,
    (problem) => `Cannot read kubeconfigText (${problem}). Give a kubeconfig, decoded from base64.`,
  )
  const config = contextIn([file], chosen, 'kubeconfigText')
  const settings = { ...config.cluster, ...config.user }
  const local = (
    [
      'certificate-authority',
      'client-certificate',
      'client-key',
      'tokenFile',
      'exec',
      'auth-provider',
    ] as const
  ).find((name) => settings[name])
  if (!local) return config
  throw new UsageError(
    `kubeconfigText uses ${local}, but may not name a file or a program. Put a token or certificates in it, as "kubectl config view --flatten" does.`,
  )
}

function contextIn(files: Kubeconfig[], chosen: string | undefined, source: string): ClusterConfig {
  const refuse = (problem: string): never => {
    throw new UsageError(`${source} ${problem}`)
  }
  const wanted =
    chosen ??
    files.map((file) => file['current-context']).find(Boolean) ??
    refuse('has no current context. Choose one with "kubectl config use-context", or --context.')
  const named = <T extends { name: string }>(what: string, name: string, entries: T[]): T =>
    entries.find((entry) => entry.name === name) ??
    refuse(
      `has no ${what} "${name}". Add it, or use one of: ${entries.map((entry) => entry.name).join(', ') || '(none)'}.`,
    )

  const { context = {} } = named(
    'context',
    wanted,
    files.flatMap((file) => file.contexts ?? []),
  )
  const { cluster = {} } = named(
    'cluster',
    context.cluster ?? '',
    files.flatMap((file) => file.clusters ?? []),
  )
  const server = cluster.server?.replace(/^(?!\w+:\/\/)/, 'https://') ?? ''
  if (!/^https?:/.test(server) || !URL.canParse(server)) {
    refuse(`has no valid server for cluster "${context.cluster}". Give one such as https://HOST:6443.`)
  }
  const users = files.flatMap((file) => file.users ?? [])
  // Plain HTTP, as to `kubectl proxy`, needs no credentials, so there the user need not exist.
  const isPlain = server.startsWith('http:')
  const anonymous = isPlain && !users.some(({ name }) => name === context.user)
  const user = (context.user && !anonymous ? named('user', context.user, users).user : undefined) ?? {}
  return {
    cluster: { ...cluster, server },
    user: isPlain ? withoutCredentials(user) : withoutOverruled(resolveProvider(user)),
    namespace: context.namespace ?? 'default',
  }
}

/** As with kubectl, a server without TLS is told whom to impersonate, and no plug-in is run for it. */
const withoutCredentials = (user: UserEntry): UserEntry => ({
  as: user.as,
  'as-uid': user['as-uid'],
  'as-groups': user['as-groups'],
  'as-user-extra': user['as-user-extra'],
})

/** A token or password beats a legacy `auth-provider`. A provider that only names a plug-in or a file is unwrapped. */
function resolveProvider({ 'auth-provider': provider, ...user }: UserEntry): UserEntry {
  if (!provider || user.token || user.tokenFile || user.username) return user
  const { name, exec, config } = provider
  if (name !== 'gcp' && name !== 'azure') {
    if (exec) return { ...user, exec: user.exec ?? exec }
    if (config.tokenFile) return { ...user, tokenFile: resolve(config.tokenFile) }
  }
  return { ...user, 'auth-provider': provider }
}

/** As with kubectl, any other credential beats a plug-in, and a key without its certificate is ignored. */
function withoutOverruled(user: UserEntry): UserEntry {
  if (user['client-certificate'] || user['client-certificate-data']) return { ...user, exec: undefined }
  const exec = user.token || user.tokenFile || user.username ? undefined : user.exec
  return { ...user, exec, 'client-key': undefined, 'client-key-data': undefined }
}

function parseKubeconfig(read: () => string, explain: (problem: string) => string): Kubeconfig {
  try {
    // Only a plug-in's own settings have types. All else is text, so that a namespace called `no` stays so.
    return fileSchema.parse(readYaml(read(), { typedFields: ['extension'] })[0] ?? {})
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : []
    const problem = issue ? `${issue.path.join('.') || 'its top level'}: ${issue.message}` : messageOf(error)
    throw new UsageError(explain(problem))
  }
}

function readKubeconfig(path: string): Kubeconfig {
  const file = parseKubeconfig(
    () => decodeText(readFileSync(path)),
    (problem) => `Cannot read the kubeconfig ${path} (${problem}). Fix it, or point KUBECONFIG at another.`,
  )
  const absolute = (relative: string | undefined) => relative && resolve(dirname(path), relative)
  for (const { cluster = {} } of file.clusters ?? []) {
    cluster['certificate-authority'] = absolute(cluster['certificate-authority'])
  }
  for (const { user = {} } of file.users ?? []) {
    for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const)
      user[field] = absolute(user[field])
    if (user.exec?.command.includes('/')) user.exec.command = resolve(dirname(path), user.exec.command)
  }
  return file
}
