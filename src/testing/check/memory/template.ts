// What every simulation of a check starts from.
import type { ApiClient } from '../../../kube/client.js'
import type { Client } from '../../../kube/client-types.js'
import { Lease, Role, RoleBinding } from '../../../kube/kinds.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { leasePermissions } from '../../../runtime/rbac/permissions.js'
import { rulesFor } from '../../../runtime/rbac/roles.js'
import { applyWith, crdsOf } from '../../install.js'
import type { ProxiedRequest } from '../../proxy/request.js'
import { grant } from '../run/denials.js'

export const generatedUser = 'evenkeel-check'

/** It is apart from the scenario's objects, so that no plan counts a renewal as a write. */
export const lease = { namespace: 'kube-node-lease', name: 'evenkeel-check' }

export const isOfElection = ({ resource, namespace }: ProxiedRequest): boolean =>
  resource === 'leases' && namespace === lease.namespace

/** Installs the controllers' CRDs and their generated permissions. */
export async function install(admin: ApiClient, definitions: readonly Definition[]): Promise<void> {
  await applyWith(admin, crdsOf(definitions))
  await grant(admin, generatedUser, rulesFor(definitions))
  await allowElection(admin)
}

async function allowElection(admin: Client): Promise<void> {
  const verbs = leasePermissions().map(({ verb }) => verb)
  await admin.create(Role, {
    metadata: lease,
    rules: [{ apiGroups: [Lease.group], resources: [Lease.plural], verbs }],
  })
  await admin.create(RoleBinding, {
    metadata: lease,
    roleRef: { apiGroup: Role.group, kind: Role.kind, name: lease.name },
    subjects: [{ kind: 'User', name: generatedUser }],
  })
}
