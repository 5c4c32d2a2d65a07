# The build image needs Rust, bash, a C compiler, Debian's static glibc and CA roots.
ARG BUILD_IMAGE=rust:1.95-bookworm
# CI runners drive a job image with sh, grep, cat, sed, awk, ls and sleep.
ARG RUNTIME_IMAGE=busybox:1.37

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN scripts/release folder "$(rustc --print host-tuple)" /out

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="nomad-gate" \
      org.opencontainers.image.licenses="MIT OR Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/*LICENSE* /usr/share/licenses/nomad-gate/
COPY --from=build /out/nomad-gate /usr/local/bin/
USER 65534:65534
WORKDIR /tmp
# No ENTRYPOINT: GitLab and Jenkins start their own shell in the image.
CMD ["nomad-gate", "--help"]
