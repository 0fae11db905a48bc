// The controller with a local S3 server: npx evenkeel dev examples/bucket/dev.ts --apply examples/bucket/bucket.yaml
import { installMinio, startMinio } from './minio.js'

// A save loads this file again, and the server goes on.
if (!process.env.EXAMPLE_S3_URL) {
  await installMinio()
  process.env.EXAMPLE_S3_URL = (await startMinio()).url
  console.error(`S3 is served at ${process.env.EXAMPLE_S3_URL}`)
}
process.env.AWS_ENDPOINT_URL_S3 = process.env.EXAMPLE_S3_URL

export { default } from './controller.js'
