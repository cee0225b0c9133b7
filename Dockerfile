FROM node:22-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
# Packing builds Baseview and picks its files. Types and source maps are a third of what is left.
RUN npm pack --silent && tar -xzf baseview-*.tgz \
  && npm prune --omit=dev --ignore-scripts && mv node_modules package \
  && find package -type f \( -name '*.map' -o -name '*.d.ts' -o -name '*.d.[cm]ts' \) -delete \
  && chmod -R a+rX package && chmod +x package/dist/cli/main.js

FROM node:22-slim
# As process 1, Node would ignore any signal that it has no handler for.
RUN apt-get update && apt-get install -y --no-install-recommends tini \
  && apt-get clean && rm -rf /var/lib/apt/lists/* \
  && ln -s /opt/baseview/dist/cli/main.js /usr/local/bin/baseview \
  && install -d -o node -g node /app && install -d -o node -g node -m 700 /app/.baseview
COPY --from=build /build/package /opt/baseview
ENV NODE_ENV=production BASEVIEW_HOST=0.0.0.0
# The user `node`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
# Mount the model at /app/semantic.
WORKDIR /app
VOLUME /app/.baseview
EXPOSE 4000
# A first start builds every table before it is ready.
HEALTHCHECK --start-period=10m \
  CMD ["node", "-e", "fetch('http://127.0.0.1:4000/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "baseview"]
CMD ["serve"]
