# A static binary on an empty image. It is built natively for each platform, so one file serves amd64 and arm64.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# What `putpatch --version` shows as its commit.
ARG PUTPATCH_COMMIT
RUN scripts/build-static.sh && cp target/static/putpatch /putpatch

FROM ${RUNTIME_IMAGE}
# For an upstream whose kubeconfig names no CA.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /putpatch /usr/local/bin/putpatch
ENV PATH=/usr/local/bin:/usr/bin:/bin PUTPATCH_STATE_DIR=/var/run/putpatch/state
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/putpatch"]
CMD ["serve"]
