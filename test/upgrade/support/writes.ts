import type { KubeObject } from 'evenkeel'
import type { FaultProxy } from 'evenkeel/testing'
import { expect } from 'vitest'

const recordAnnotation = 'evenkeel.dev/owner-record'
const digestAnnotation = 'evenkeel.dev/applied'

/** Every write that was tried, but for bookkeeping. An id is such as `jobs/default/a-job`. */
export const writesOf = (proxy: FaultProxy) =>
  proxy
    .requests({ verb: 'write' })
    .filter(({ resource }) => !['events', 'leases', 'selfsubjectaccessreviews'].includes(resource))
    .map((request) => ({ ...request, id: `${request.resource}/${request.namespace}/${request.name}` }))

export const recordOf = (child: KubeObject | undefined) =>
  JSON.parse(child?.metadata.annotations?.[recordAnnotation] ?? 'null')

/**
 * Asserts that a child got one write, which added the record of this owner and changed nothing else. A StatefulSet
 * gets a second, which adds only the digest of its manifest.
 */
export function expectOnlyRecordAdded(
  writes: ReturnType<typeof writesOf>,
  [before, after]: KubeObject[],
  ownerUid: string,
) {
  const { apiVersion, kind, metadata } = before
  const { namespace, name, uid } = metadata
  const subject = `${kind} ${name}`
  const record = { [recordAnnotation]: after.metadata.annotations?.[recordAnnotation] }
  const hasDigest = kind === 'StatefulSet'
  const digest = hasDigest && { [digestAnnotation]: expect.any(String) }
  expect(recordOf(after), subject).toMatchObject({ uid: ownerUid })
  expect(
    writes.map(({ verb, serverCode, body }) => ({ verb, serverCode, body })),
    subject,
  ).toEqual([
    {
      verb: 'apply',
      serverCode: 200,
      body: {
        apiVersion,
        kind,
        metadata: { namespace, name, uid, resourceVersion: expect.any(String), annotations: record },
      },
    },
    ...(hasDigest ? [{ verb: 'apply', serverCode: 200, body: expect.anything() }] : []),
  ])
  // Kubernetes counts a Deployment's annotations in its generation, and its status follows that.
  const comparable = (object: KubeObject) => ({
    ...object,
    ...(kind === 'Deployment' && { status: undefined }),
    metadata: {
      ...object.metadata,
      ...(kind === 'Deployment' && { generation: undefined }),
      resourceVersion: undefined,
      managedFields: object.metadata.managedFields
        ?.filter(({ manager, subresource }) => manager !== 'evenkeel/owner:record' && !subresource)
        .map((entry) => (hasDigest ? entry.manager : entry)),
    },
  })
  expect(comparable(after), subject).toEqual(
    comparable({
      ...before,
      metadata: { ...metadata, annotations: { ...metadata.annotations, ...record, ...digest } },
    }),
  )
}
