import { execFile } from 'node:child_process'
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { beforeEach, expect, test } from 'vitest'
import { createProject } from '../../src/cli/init/project.js'
import { main } from './support/replica.js'

let parent: string
beforeEach(() => {
  parent = mkdtempSync(join(tmpdir(), 'evenkeel-init-'))
  return () => rmSync(parent, { recursive: true })
})

const init = (folder: string) =>
  promisify(execFile)(process.execPath, [main, 'init', folder], { cwd: parent })
const read = (path: string) => readFileSync(join(parent, path), 'utf8')

test('writes a project that carries this copy of Evenkeel, beside what the folder already holds', async () => {
  mkdirSync(join(parent, 'shop/src'), { recursive: true })
  writeFileSync(join(parent, 'shop/src/mine.ts'), 'mine')
  expect((await init('shop')).stdout).toContain('npm run dev')

  expect(read('shop/src/mine.ts')).toBe('mine')
  expect(read('shop/.gitignore')).toContain('node_modules')
  expect(read('shop/deploy/manifests.yaml')).toContain('name: greetings.shop.example.com')
  const files = readdirSync(join(parent, 'shop'), { recursive: true, withFileTypes: true })
  for (const file of files.filter((entry) => entry.isFile() && !entry.name.endsWith('.tgz')))
    expect(readFileSync(join(file.parentPath, file.name), 'utf8')).not.toMatch(
      /project-name|EVENKEEL_TARBALL/,
    )

  const file = join(
    parent,
    'shop',
    JSON.parse(read('shop/package.json')).dependencies.evenkeel.slice('file:'.length),
  )
  const packed = (await promisify(execFile)('tar', ['-tf', file])).stdout.split('\n')
  const wanted = ['package.json', 'dist/cli/main.js', 'dist/index.d.ts', 'assets/init/gitignore']
  expect(packed).toEqual(expect.arrayContaining(wanted.map((path) => `package/${path}`)))
  expect(packed.filter((path) => /node_modules|tsbuildinfo/.test(path))).toEqual([])

  await createProject(join(parent, 'again'))
  expect(readFileSync(file.replace('/shop/', '/again/')).equals(readFileSync(file))).toBe(true)
})

test('names each file that is in its way, and writes none', async () => {
  writeFileSync(join(parent, 'package.json'), 'mine')
  symlinkSync('elsewhere', join(parent, 'Dockerfile'))
  await expect(init('.')).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^error: .* already holds Dockerfile, package.json\. .*\n$/),
  })
  expect([readdirSync(parent).sort(), read('package.json')]).toEqual([['Dockerfile', 'package.json'], 'mine'])
})

test('takes back what it wrote when a later file cannot be written', async () => {
  symlinkSync('nowhere', join(parent, 'deploy'))
  await expect(createProject(parent)).rejects.toThrow('Nothing was changed')
  expect(readdirSync(parent)).toEqual(['deploy'])
})

test('refuses a folder that is a file, or has no name', async () => {
  writeFileSync(join(parent, 'notes'), 'mine')
  await expect(createProject(join(parent, 'notes'))).rejects.toThrow('Choose another folder')
  await expect(createProject('')).rejects.toThrow('has no name')
  expect(read('notes')).toBe('mine')
})

test.each([
  ['new/deep/My Café_Operator!', 'my-cafe-operator'],
  ['2048 $& "game"', 'game'],
  ['控制器', 'my'],
  [`${'a'.repeat(39)}-${'b'.repeat(60)}`, 'a'.repeat(39)],
])('the folder %s gives the name %s', async (folder, name) => {
  expect(await createProject(join(parent, folder))).toBe(name)
  expect(existsSync(join(parent, folder, '.dockerignore'))).toBe(true)
  expect(JSON.parse(read(`${folder}/package.json`)).name).toBe(name)
})
