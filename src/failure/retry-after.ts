import { helperDefaults } from './defaults.js'

// A service that names a day far ahead is asked again all the same.
const longestMs = 3_600_000

/** Reads either form of the HTTP header `Retry-After`: seconds, or a date. Anything else gives `undefined`. */
export function parseRetryAfter(header: unknown): number | undefined {
  const text = String(header).trim()
  if (/^\d+(\.\d+)?$/.test(text)) return Math.min(Number(text) * 1000, longestMs)
  // `Date.parse` takes almost any text, and each of HTTP's forms starts with the day of the week.
  const date = /^[A-Z][a-z]+,? /.test(text) ? Date.parse(text.replace(/(\d)$/, '$1 GMT')) : NaN
  return Number.isNaN(date) ? undefined : Math.min(Math.max(0, date - helperDefaults.clock.now()), longestMs)
}
