const powersOfTen: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 }

/** A quantity such as `500m` or `2Gi` as a number, near enough to compare. It is NaN for other text. */
export function parseQuantity(text: string): number {
  const [, digits, prefix, binary] = /^(.*\d\.?)(?:([numkKMGTPE])(i)?)?$/.exec(text) ?? []
  if (prefix === undefined) return Number(digits)
  return (
    Number(digits) * (binary ? 1024 ** ('KMGTPE'.indexOf(prefix) + 1) : 10 ** (powersOfTen[prefix] ?? NaN))
  )
}
