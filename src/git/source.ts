import { z } from 'zod'

/**
 * The schema of a repository and a ref, to embed in a resource.
 *
 * @example
 * const spec = z.object({ git: gitSource })
 */
export const gitSource = z.object({
  url: z
    .string()
    .max(2048)
    .regex(/^(https?:\/\/|git:\/\/|ssh:\/\/|git@)/),
  ref: z.string().min(1).max(255).describe('A branch, a tag or a commit.'),
  credentialsSecret: z
    .string()
    .optional()
    .describe('A Secret with username and password or token, or with ssh-privatekey and known_hosts.'),
})

/** A repository and a ref. */
export type GitSource = z.output<typeof gitSource>

/**
 * What is wrong with a source that its schema admits. Each message starts with the name of a field.
 *
 * @example
 * const [problem] = gitSourceProblems(spec.git)
 * if (problem) return { failed: `spec.git.${problem}` }
 */
export function gitSourceProblems({ url, ref, credentialsSecret }: GitSource): string[] {
  return [
    /^https?:\/\/[^/]*:[^/]*@/.test(url) && 'url holds a password. Move it to credentialsSecret',
    /[\s\p{Cc}]|\$\(|^(\w+:\/\/)?([^/@]*@)?-/u.test(url) &&
      'url must have no space, no "$(" and no host that starts with a dash',
    /^(ssh:|git@)/.test(url) &&
      !credentialsSecret &&
      'credentialsSecret is needed for SSH. Give it the keys ssh-privatekey and known_hosts',
    /^[-+]|[\s\p{Cc}~^:?*[\\]|\.\.|@\{|\$\(/u.test(ref) && 'ref must name a branch, a tag or a commit',
  ].filter((problem) => typeof problem === 'string')
}

/**
 * Whether git takes this as the short name of a branch.
 *
 * @example
 * if (!isBranchName(spec.branch)) return { failed: 'spec.branch must name a branch, such as fix/login' }
 */
export const isBranchName = (name: string): boolean =>
  !/^-|^refs\/|^(HEAD|@)$|[ \p{Cc}~^:?*[\\]|\.\.|@\{|\.$/u.test(name) &&
  name.split('/').every((part) => part !== '' && !part.startsWith('.') && !part.endsWith('.lock'))
