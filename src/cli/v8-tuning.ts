import { setFlagsFromString } from 'node:v8'

// V8's defaults suit a program that has the machine to itself, and a controller is one of many.
const flags = [
  // The space for short-lived objects would grow by 30 MB, and never shrink.
  '--semi-space-growth-factor=1',
  // The heap would grow to four times what is live.
  '--heap-growing-percent=30',
  // Optimising undici's HTTP parser takes 30 MB at once, and saves next to nothing.
  '--liftoff-only',
]

/** For commands that run for months. */
export function tuneV8(): void {
  const chosenByUser = /--(max|min)[-_]semi[-_]space/.test(
    [process.env.NODE_OPTIONS, ...process.execArgv].join(),
  )
  if (!chosenByUser) for (const flag of flags) setFlagsFromString(flag)
}
