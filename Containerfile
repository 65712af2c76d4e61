FROM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# .git comes along, so that `poolsync version` knows the commit.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /out/poolsync ./cmd/poolsync \
 && mkdir -m 1777 /out/tmp

# The binary needs no shell, no git and no zone files.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
COPY LICENSE /licenses/
ENV HOME=/tmp PATH=/
# A number, so that the kubelet can check runAsNonRoot. OpenShift picks its own.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/poolsync"]
