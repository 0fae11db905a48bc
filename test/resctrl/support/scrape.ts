export async function get(port: number | undefined, path: string) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`)
  return { status: response.status, body: await response.text() }
}

/** The value of one of the agent's metrics, in the series that has this label value. */
export function sample(metrics: string, name: string, label?: string) {
  const line = metrics
    .split('\n')
    .find(
      (it) => it.split(/[{ ]/)[0] === `evenkeel_resctrl_${name}` && (!label || it.includes(`="${label}"`)),
    )
  return line === undefined ? undefined : Number(line.split(' ').at(-1))
}
