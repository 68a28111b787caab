FROM golang:1.26 AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOWORK=off GOTOOLCHAIN=auto
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /remit ./cmd/remit

# The binary links to the C library in order to load the ClickHouse engine, so the image cannot be built from scratch.
FROM debian:13-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /remit /usr/local/bin/remit
RUN install -d -o 65532 -g 65532 /var/lib/remit
USER 65532:65532
ENV REMIT_DATA=/var/lib/remit
ENTRYPOINT ["remit"]
