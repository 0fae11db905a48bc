// The few calls of the AWS SDK that the controller needs. Evenkeel classifies the SDK's errors by itself.
import { S3, S3ServiceException } from '@aws-sdk/client-s3'
import type { KubeObject } from 'evenkeel'
import type { Secret } from 'evenkeel/kinds'

/** S3 takes at most 63 characters. */
export const nameFor = ({ metadata }: KubeObject, token: string): string =>
  `${metadata.name.replaceAll('.', '-').slice(0, 40)}-${token.slice(0, 20)}`

/** The server is the one that AWS_ENDPOINT_URL names, or else Amazon's. */
export function bucketsOf(secret: Secret | undefined, abortSignal: AbortSignal) {
  function field(name: string): string {
    // With no credentials, the SDK would use those of the controller's own machine.
    if (!secret?.data?.[name]) throw new Error(`The credentials have no ${name}`)
    return Buffer.from(secret.data[name], 'base64').toString()
  }
  const s3 = new S3({
    credentials: { accessKeyId: field('accessKeyId'), secretAccessKey: field('secretAccessKey') },
    region: process.env.AWS_REGION ?? 'us-east-1',
    forcePathStyle: true,
    // The runtime retries, and keeps to an account's pause.
    maxAttempts: 1,
    // Each reconcile has a client of its own.
    requestHandler: { httpAgent: { keepAlive: false }, httpsAgent: { keepAlive: false } },
  })
  const options = { abortSignal }
  return {
    create: (name: string) => s3.createBucket({ Bucket: name }, options).then(() => name),
    get: (name: string) =>
      s3
        .getBucketVersioning({ Bucket: name }, options)
        .then(({ Status }) => ({ name, versioning: Status === 'Enabled' }), unlessMissing),
    setVersioning: (name: string, isOn: boolean) =>
      s3.putBucketVersioning(
        { Bucket: name, VersioningConfiguration: { Status: isOn ? 'Enabled' : 'Suspended' } },
        options,
      ),
    delete: (name: string) => s3.deleteBucket({ Bucket: name }, options).catch(unlessMissing),
  }
}

function unlessMissing(error: unknown): undefined {
  if (!(error instanceof S3ServiceException && error.name === 'NoSuchBucket')) throw error
}
