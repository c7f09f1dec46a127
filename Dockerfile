# docker buildx build --platform linux/amd64,linux/arm64 --tag registry.example/sexton:0.1.0 --push .
ARG BUILDER=rust:1.95-bookworm

FROM --platform=$BUILDPLATFORM $BUILDER AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN packaging/build "$TARGETARCH" /out/usr/local/bin/sexton \
    && ln -s usr/local/bin/sexton /out/pod-reaper \
    && install -d -m 1777 /out/tmp \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt

# The binary is static, and has the time zones in it.
FROM scratch AS base
COPY --from=build /out /
ENV PATH=/usr/local/bin
USER 65532:65532

# With --target pod-reaper: it runs as pod-reaper's image does.
FROM base AS pod-reaper
CMD ["/pod-reaper"]

FROM base
ENTRYPOINT ["sexton"]
