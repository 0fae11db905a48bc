# Any image with Node.js 20.19 or later, npm and a shell will do.
ARG BASE_IMAGE=node:26-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /opt/evenkeel
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.build.json ./
COPY src src
COPY scripts/inline-protobuf.js scripts/
RUN npx tsc --project tsconfig.build.json --noCheck --declaration false --removeComments --incremental false \
  && node scripts/inline-protobuf.js
# Only `init` and the test tools need modern-tar and fast-check. Removing devDependencies keeps zod, which is also a peer.
RUN npm pkg delete devDependencies dependencies.modern-tar dependencies.fast-check \
  && npm prune --ignore-scripts --no-audit --no-fund \
  && find node_modules -type f \( -name '*.ts' -o -name '*.[cm]ts' -o -name '*.map' -o -name '*.md' \) ! -iname '*licen*' -exec rm {} + \
  && rm -rf node_modules/*/test node_modules/node-forge/dist node_modules/yaml/browser \
  && rm -r src scripts tsconfig*.json package-lock.json
COPY src/git/scripts dist/git/scripts
COPY src/notebooks/assets dist/notebooks/assets
COPY LICENSE ./
# Files keep the modes of the checkout, which a strict umask closes to the image's user.
RUN chmod -R a+rX .

FROM ${BASE_IMAGE}
COPY --from=build /opt/evenkeel /opt/evenkeel
ENV NODE_ENV=production
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "/opt/evenkeel/dist/cli/main.js"]
CMD ["run", "agents", "notebooks"]
