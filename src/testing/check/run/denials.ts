import { ApiError } from '../../../failure/api-error.js'
import { classifyApiError } from '../../../failure/classify-api-error.js'
import type { Client } from '../../../kube/client-types.js'
import { ClusterRole, ClusterRoleBinding } from '../../../kube/kinds.js'
import { statusIn } from '../../../kube/response-error.js'
import { isWrite, resourceOf, type ProxiedRequest } from '../../proxy/request.js'
import { problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'

/** Gives a user these permissions everywhere. Resolves to a function that takes them back. */
export async function grant(
  admin: Client,
  name: string,
  rules: ClusterRole['rules'],
): Promise<() => Promise<unknown>> {
  await admin.create(ClusterRole, { metadata: { name }, rules })
  await admin.create(ClusterRoleBinding, {
    metadata: { name },
    roleRef: { apiGroup: ClusterRole.group, kind: ClusterRole.kind, name },
    subjects: [{ kind: 'User', name }],
  })
  return () => Promise.all([admin.delete(ClusterRoleBinding, name), admin.delete(ClusterRole, name)])
}

/** One request, which can be sent as either user. */
export interface Sending<Response> {
  send(headers: Record<string, string>): Promise<Response>
  codeOf(response: Response): number | undefined
  textOf(response: Response): string | Promise<string>
}

/** The requests of one run that the generated permissions do not allow. */
export class Denials {
  readonly #denied: ProxiedRequest[] = []
  /** The resources whose writes would have granted more than the controller has. */
  readonly #escalated = new Set<string>()
  readonly #refusedWatches = new Set<string>()
  readonly #written = new Set<string>()

  /** Sends a request as the user. One that only an administrator may send is recorded, and goes through. */
  async sendAs<Response>(
    user: string,
    request: ProxiedRequest,
    sending: Sending<Response>,
  ): Promise<Response> {
    const response = await sending.send({ 'impersonate-user': user })
    if (sending.codeOf(response) !== 403) {
      if (isWrite(request)) this.#written.add(resourceOf(request))
      return response
    }
    // Declared kinds may always be watched. The runtime tries to see quotas, pods and Events, and does without.
    if (request.verb === 'watch') this.#refusedWatches.add(request.path)
    if (!isWrite(request) && (this.#refusedWatches.has(request.path) || request.resource === 'events'))
      return response
    const error = new ApiError(statusIn(await sending.textOf(response), 403))
    const refusal = classifyApiError(error)
    if (error.message.includes('attempting to grant RBAC permissions'))
      this.#escalated.add(resourceOf(request))
    const asAdministrator = await sending.send({})
    // A full quota or a terminating namespace refuses everyone, but may be gone by the second request.
    if (refusal.class === 'Terminal' && sending.codeOf(asAdministrator) !== 403) this.#denied.push(request)
    return asAdministrator
  }

  problems(isIgnored: (resource: string) => boolean): Problem[] {
    const verbs = new Map<string, Set<string>>()
    for (const request of this.#denied) {
      const resource = resourceOf(request)
      // The runtime reads before it writes, and goes on if it may not.
      if (
        isIgnored(resource) ||
        (request.verb === 'get' && !request.subresource && this.#written.has(resource))
      )
        continue
      const subject = [resource, request.subresource].filter(Boolean).join('/') || request.path
      verbs.set(
        subject,
        (verbs.get(subject) ?? new Set<string>()).add(request.verb === 'apply' ? 'patch' : request.verb),
      )
    }
    return [...verbs].map(([subject, denied]) =>
      problem(
        'missing-permission',
        this.#escalated.has(subject)
          ? `A write to ${subject} grants permissions that the controller does not have itself. Add them to its rules`
          : `The generated RBAC forbids ${[...denied].sort().join(', ')} on ${subject}. Declare it in owns, watches, reads, verbs or rules`,
      ),
    )
  }
}
