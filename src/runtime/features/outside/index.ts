import { defineLazyFeature } from '../registry.js'

defineLazyFeature(
  ({ outside }) => Boolean(outside?.length),
  async () => (await import('./feature.js')).outsideFeature,
)
