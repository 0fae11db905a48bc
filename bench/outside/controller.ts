// The controller of examples/volume, against mock.js. SETTINGS holds more options for its resource, as JSON.
import { volumeController } from '../../examples/volume/controller.js'

const method =
  <T>(name: string) =>
  async (...args: unknown[]): Promise<T> => {
    const response = await fetch(`${process.env.MOCK_URL}/${name}`, {
      method: 'POST',
      body: JSON.stringify(args),
    })
    if (!response.ok) throw response
    return ((await response.json()) as { result: T }).result
  }

const { options, ...controller } = volumeController({
  create: method('create'),
  idByTag: method('idByTag'),
  get: method('get'),
  resize: method('resize'),
  delete: method('delete'),
})
const settings: object = JSON.parse(process.env.SETTINGS ?? '{}')
const outside = options.outside?.map((disk) => ({ ...disk, ...settings }))

export default { ...controller, options: { ...options, outside } }
