FROM node:22-bookworm-slim AS node

FROM python:3.11-slim-bookworm AS build
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
WORKDIR /source
COPY . .
# From the lock file, so that Hindsight is the version that the tests ran against.
RUN python scripts/install_uv.py .tools/bin/uv \
    && UV_PROJECT_ENVIRONMENT=/opt/oncall .tools/bin/uv sync \
        --locked --no-dev --no-editable --compile-bytecode --python /usr/local/bin/python

FROM python:3.11-slim-bookworm
# For git connectors.
RUN apt-get update && apt-get install -y --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 10001 oncall && install -d -o oncall /data /models
COPY --from=build /opt/oncall /opt/oncall
ENV PATH=/opt/oncall/bin:$PATH ONCALL_HOME=/data HF_HOME=/models
USER oncall
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["oncall"]
CMD ["serve", "--host", "0.0.0.0"]
