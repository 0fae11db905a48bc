/** Resolves at the first SIGINT or SIGTERM. A second ends the process at once. */
export function interrupted(): Promise<void> {
  let asked = false
  return new Promise((resolve) => {
    const onSignal = (): void => {
      if (asked) process.exit(1)
      asked = true
      resolve()
    }
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal)
  })
}
