FROM node:22-slim AS build
WORKDIR /opt/baseview
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
COPY --from=build /opt/baseview /opt/baseview
RUN chmod +x /opt/baseview/dist/cli/main.js \
  && ln -s /opt/baseview/dist/cli/main.js /usr/local/bin/baseview \
  && install -d -o node -g node /app
ENV NODE_ENV=production
USER node
# Mount the model at /app/semantic.
WORKDIR /app
EXPOSE 4000
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:4000/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["baseview"]
CMD ["serve", "--host", "0.0.0.0"]
