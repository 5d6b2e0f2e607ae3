# Build from the repository's root: docker build --file deploy/Dockerfile --tag argosy:0.1.0 .

FROM docker.io/library/rust:1.95.0-bookworm AS tools
ARG TARGETARCH
WORKDIR /tools
COPY deploy/tools.sha256 .
RUN helm=helm-v4.2.0-linux-$TARGETARCH.tar.gz \
 && kustomize=kustomize_v5.8.1_linux_$TARGETARCH.tar.gz \
 && curl --fail --silent --show-error --location --retry 3 --remote-name-all \
      "https://get.helm.sh/$helm" \
      "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v5.8.1/$kustomize" \
 && grep -F -e "$helm" -e "$kustomize" tools.sha256 > wanted.sha256 \
 && [ "$(wc -l < wanted.sha256)" = 2 ] \
 && sha256sum --check --strict wanted.sha256 \
 && tar --extract --no-same-owner --file "$helm" --strip-components 1 "linux-$TARGETARCH/helm" \
 && tar --extract --no-same-owner --file "$kustomize" kustomize

FROM docker.io/library/rust:1.95.0-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --locked --release --package argosy \
 && install -s target/release/argosy /argosy

FROM docker.io/library/debian:12.11-slim
# ssh needs the user to exist. 999 is also the user of Argo CD's plugin sidecars, whose sockets the repo-server opens.
RUN apt-get update \
 && apt-get upgrade --yes \
 && apt-get install --yes --no-install-recommends ca-certificates git git-lfs openssh-client tini tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --system --gid 999 argosy \
 && useradd --system --uid 999 --gid 999 --home-dir /tmp argosy \
 && install -d -o argosy -g argosy /var/lib/argosy
COPY --from=tools /tools/helm /tools/kustomize /usr/local/bin/
COPY --from=build /argosy /usr/local/bin/argosy
COPY LICENSE /usr/share/doc/argosy/
USER 999:999
# Only /tmp and a repo-server's --data-dir are written to. tini reaps what git and plugins leave behind.
ENTRYPOINT ["tini", "--", "argosy"]
