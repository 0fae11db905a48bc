// Installs the S3 server that examples/bucket runs against.
import { load } from '../load.js'
import { installFor } from './support/optional.js'

/** @type {typeof import('../../examples/bucket/minio.js')} */
const { installMinio } = await load('examples/bucket/minio.ts')

await installFor('The tests of examples/bucket', [installMinio()])
