import { destination, pino, stdTimeFunctions } from 'pino'
import { formatLogLine } from './log-format.js'
import { limited } from './log-limit.js'
import { UsageError } from '../base/usage-error.js'

/** Writes one line: a message, with or without fields before it. */
export interface LogMethod {
  (message: string): void
  (fields: object, message: string): void
}

/** A structured logger. A pino logger satisfies it. */
export interface Logger {
  debug: LogMethod
  info: LogMethod
  warn: LogMethod
  error: LogMethod
  /** The lowest level that is written. */
  readonly level?: string
  /** A logger that adds these fields to each line. */
  child(fields: Record<string, unknown>): Logger
}

/** The levels that a logger can be set to. */
export const logLevels = ['debug', 'info', 'warn', 'error', 'silent'] as const

/** Options of {@link createLogger}. */
export interface LoggerOptions {
  /** Default: `info`. */
  level?: (typeof logLevels)[number]
  /** Default: `text` on a terminal, otherwise `json`. */
  format?: 'json' | 'text'
  /** Takes each line. Default: standard error. */
  write?: (line: string) => void
}

/**
 * Makes a logger that writes JSON lines, or readable ones on a terminal.
 *
 * @example
 * createLogger({ level: 'debug' }).info({ pods: 3 }, 'Synchronized')
 */
export function createLogger({ level = 'info', format, write }: LoggerOptions = {}): Logger {
  if (!logLevels.includes(level)) {
    throw new UsageError(`"${level}" is not a log level. Use one of ${logLevels.join(', ')}.`)
  }
  const onTerminal = !write && process.stderr.isTTY
  const sink = write ? { write } : destination({ fd: 2, sync: true })
  const readable = { write: (line: string) => void sink.write(formatLogLine(line, onTerminal)) }
  const log = pino(
    {
      level,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    (format ?? (onTerminal ? 'text' : 'json')) === 'text' ? readable : sink,
  )
  return withSizeLimit(log)
}

const rankOf = (level: unknown): number => logLevels.findIndex((each) => each === level)

/** A logger that names no level that we know may write anything. */
export const writes = (log: Logger, level: string | symbol): boolean => rankOf(level) >= rankOf(log.level)

/** The same logger, with each record cut to size before it gets it. */
export function withSizeLimit(log: Logger): Logger {
  const child: Logger['child'] = (fields, ...rest) => withSizeLimit(log.child(limited(fields), ...rest))
  // A proxy, since a logger may have more methods than ours, as pino's has. A frozen one needs a stand-in.
  return new Proxy(Object.isFrozen(log) ? { ...log } : log, {
    get(_, name) {
      if (name === 'child') return child
      const member: unknown = Reflect.get(log, name)
      if (rankOf(name) < 0 || typeof member !== 'function') return member
      if (!writes(log, name)) return () => {}
      return (...parts: unknown[]): unknown => Reflect.apply(member, log, parts.map(limited))
    },
  })
}
