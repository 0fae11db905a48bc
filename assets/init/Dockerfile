# Any image with Node.js 20.19 or later, npm and a shell will do.
ARG BASE_IMAGE=node:26-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /app
COPY package*.json ./
COPY vendor vendor
RUN npm ci --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
RUN npx tsc --noEmit false --rootDir src --outDir dist \
  && npm prune --omit=dev --no-audit --no-fund \
  && rm -r src vendor \
  && chmod a+r package.json

FROM ${BASE_IMAGE}
WORKDIR /app
COPY --from=build /app .
ENV NODE_ENV=production
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "node_modules/.bin/evenkeel", "run", "dist/controller.js"]
