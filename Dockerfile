# Untried: no Docker engine has built this file. See docs/operations.md.
FROM golang:1.26-trixie AS build
# The embedded engine is fetched through npm.
RUN apt-get update && apt-get install -y --no-install-recommends npm
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN go run ./packaging/release -version "$VERSION" -unpacked -out /opt/lasso

FROM debian:trixie-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 999 lasso && install -d -o lasso -m 700 /data
COPY --from=build /opt/lasso /opt/lasso
USER 999
# The server refuses to start on this address until it has a key.
ENV PATH=/opt/lasso:$PATH LASSO_DATA=/data LASSO_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["lasso"]
CMD ["serve"]
