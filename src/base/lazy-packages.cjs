// Packages that most processes never need: a pod has no kubeconfig to parse, and seldom a proxy or traces.
// This file is CommonJS because only a literal `require` is lazy, synchronous and visible to a bundler.

/** @returns {typeof import('yaml')} */
exports.loadYaml = () => require('yaml')

/** @returns {typeof import('@opentelemetry/api')} */
exports.loadOpenTelemetry = () => require('@opentelemetry/api')

/** @returns {typeof import('undici').ProxyAgent} */
exports.loadProxyAgent = () => require('undici').ProxyAgent

/**
 * All of undici, with its fetch, caches and mocks, would add 8 MB and 90 ms to every start. This path is not
 * public, so package.json pins undici to an exact version.
 *
 * @returns {typeof import('undici').Pool}
 */
// @ts-expect-error undici declares no types for its inner files
exports.loadPool = () => require('undici/lib/dispatcher/pool.js')
