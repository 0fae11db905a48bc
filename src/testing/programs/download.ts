import { createHash } from 'node:crypto'
import { createReadStream, createWriteStream } from 'node:fs'
import { chmod, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { createGunzip } from 'node:zlib'
import type { Release } from './catalogue.js'

/** Downloads a release into `folder`, checks it, and unpacks it if it is an archive. Returns the file's path. */
export async function download(release: Release, folder: string, env: NodeJS.ProcessEnv): Promise<string> {
  const [{ EnvHttpProxyAgent, interceptors, request }, { unpackTar }] = await Promise.all([
    import('undici'),
    import('modern-tar/fs'),
  ])
  const agent = new EnvHttpProxyAgent({ headersTimeout: 60_000, bodyTimeout: 60_000 })
  const dispatcher = agent.compose(interceptors.redirect({ maxRedirections: 5 }))
  const get = async (official: string) => {
    const mirror = env.EVENKEEL_DOWNLOAD_MIRROR?.replace(/\/*$/, '/')
    const url = env.EVENKEEL_DOWNLOAD_MIRROR ? mirror + official.slice('https://'.length) : official
    const { statusCode, body } = await request(url, { dispatcher })
    if (statusCode === 200) return body
    await body.dump()
    throw new Error(`the request for ${basename(official)} got the response ${statusCode}`)
  }

  const name = basename(release.url)
  const file = join(folder, name)
  try {
    const expected = checksumOf(name, await text(await get(release.checksums)))
    await pipeline(await get(release.url), createWriteStream(file))
    if ((await sha256(file)) !== expected) throw new Error(`${name} does not match its published checksum`)
  } finally {
    await agent.destroy()
  }
  if (release.member === undefined) await chmod(file, 0o755)
  else {
    await pipeline(createReadStream(file), createGunzip(), unpackTar(folder))
    await rm(file)
  }
  return file
}

export async function sha256(file: string): Promise<string> {
  const hash = createHash('sha256')
  await pipeline(createReadStream(file), hash)
  return hash.digest('hex')
}

function checksumOf(name: string, list: string): string {
  for (const line of list.split('\n')) {
    const [, checksum, file = name] = /^([\da-f]{64})(?:\s+\*?(.+))?$/i.exec(line.trim()) ?? []
    if (checksum && basename(file) === name) return checksum.toLowerCase()
  }
  throw new Error(`no checksum is published for ${name}`)
}
