// What `require('evenkeel')` leads to. The package is ES modules, which Node.js can require but Jest in its default
// mode cannot. A second build would take megabytes, so for Jest each file is compiled here, and jiti caches the result.
const { readFileSync } = require('node:fs')
const { createRequire } = require('node:module')
const { dirname, extname, isAbsolute, resolve } = require('node:path')
const { fileURLToPath } = require('node:url')

/** @type {Map<string, { exports: unknown }>} */
const modules = new Map()
/** @type {ReturnType<typeof import('jiti').createJiti> | undefined} */
let jiti

/** @param {string} file an ES module */
exports.requireModule = (file) => (modules.size > 0 ? compiled(file) : requireOrCompile(file))

/**
 * @param {string} file
 * @returns {unknown}
 */
function requireOrCompile(file) {
  try {
    return require(file)
  } catch (error) {
    const { name, code } = /** @type {NodeJS.ErrnoException} */ (error)
    if (name !== 'SyntaxError' && code !== 'ERR_REQUIRE_ESM') throw error
    return compiled(file)
  }
}

/**
 * @param {string} filename
 * @returns {unknown}
 */
function compiled(filename) {
  const known = modules.get(filename)
  if (known) return known.exports
  const module = { exports: {} }
  modules.set(filename, module)

  /** @param {string} specifier */
  const load = (specifier) => {
    const path = specifier.startsWith('file:') ? fileURLToPath(specifier) : specifier
    if (path.startsWith('node:')) return /** @type {unknown} */ (require(path))
    if (!path.startsWith('.') && !isAbsolute(path))
      return requireOrCompile(createRequire(filename).resolve(path))
    const file = resolve(dirname(filename), path)
    return extname(file) === '.js' ? compiled(file) : requireOrCompile(file)
  }
  /** @param {string} specifier */
  const loadLater = (specifier) => Promise.resolve(specifier).then(load)

  const source = readFileSync(filename, 'utf8')
  const code = (jiti ??= require('jiti').createJiti(__filename)).transform({ filename, source })
  // Unlike node:vm, an indirect eval stays in Jest's sandbox, whose globals and zod the user's code has too.
  const body = /** @type {(...values: unknown[]) => void} */ (
    (0, eval)(`(function (exports, module, require, jitiImport) {${code}\n})\n//# sourceURL=${filename}`)
  )
  body(module.exports, module, load, loadLater)
  return module.exports
}
