# Build this with scripts/build-image, which first builds tranche and makes the two folders that are copied here.
FROM scratch
# The programs, their shared libraries and the root certificates. There is no shell.
COPY rootfs/ /
COPY --chown=65532:65532 home/ /home/
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
# glibc keeps freed memory in each of up to 8 arenas a core, and rendering moves from thread to thread.
ENV MALLOC_ARENA_MAX=4
# By number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
WORKDIR /home/nonroot
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/tranche"]
CMD ["operator", "--metrics-addr=0.0.0.0:8080"]
