import { randomBytes } from 'node:crypto'
import type { Client } from '../../../kube/client-types.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { rulesFor } from '../../../runtime/rbac/roles.js'
import { untilInForce } from '../../least-privilege.js'
import { grant } from '../run/denials.js'

/** A user that has the controllers' generated permissions. */
export interface GeneratedUser {
  name: string
  remove(): Promise<unknown>
}

export async function createGeneratedUser(
  { kubeconfig, admin }: { kubeconfig: string; admin: Client },
  definitions: readonly Definition[],
): Promise<GeneratedUser> {
  const name = `evenkeel-check-${randomBytes(5).toString('hex')}`
  const rules = rulesFor(definitions)
  const remove = await grant(admin, name, rules)
  if (rules[0]) await untilInForce(kubeconfig, name, rules[0])
  return { name, remove }
}
