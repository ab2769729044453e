# From the root of a clone: docker build --file deploy/Dockerfile --tag ferry .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# With .git, from which Go stamps the version.
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -buildvcs=true -ldflags='-s -w' -o out/ferry ./cmd/ferry && mkdir out/empty

FROM scratch
COPY --from=build /src/out/ferry /usr/bin/ferry
COPY --from=build /src/LICENSE /usr/share/doc/ferry/LICENSE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /src/out/empty /var/lib/ferry
USER 65532:65532
VOLUME /var/lib/ferry
ENV PATH=/usr/bin FERRY_DATA=/var/lib/ferry/data FERRY_BIND=0.0.0.0
# A sidecar or a port forwarder can make any client seem to be on loopback.
ENV FERRY_ROCKETMQ_UNSIGNED_FROM=none
EXPOSE 7672 5672 5671 9876 15672
HEALTHCHECK --interval=5s --start-period=1m CMD ["ferry", "health"]
ENTRYPOINT ["ferry"]
CMD ["serve"]
