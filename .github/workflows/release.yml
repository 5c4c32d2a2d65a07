# Releases the version in Cargo.toml. The tag goes on a new commit that adds action/checksums.txt
# and is on no branch, so a branch never names archives that are older than its sources.
name: Release

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency: release

defaults:
  run:
    shell: bash

jobs:
  test:
    name: Test, and build the archives
    uses: ./.github/workflows/test.yml # zizmor: ignore[self-repository] actionlint refuses $/

  publish:
    name: Tag and publish
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push the tag and create the release
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: target/dist
          merge-multiple: true
      - name: Tag and publish
        run: |
          tag=v$(scripts/release version)
          scripts/release tag "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$tag"
          gh auth setup-git
          git push origin "refs/tags/$tag"
          gh release create "$tag" --verify-tag --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          GIT_AUTHOR_NAME: ${{ github.actor }}
          GIT_AUTHOR_EMAIL: ${{ github.actor_id }}+${{ github.actor }}@users.noreply.github.com
          GIT_COMMITTER_NAME: ${{ github.actor }}
          GIT_COMMITTER_EMAIL: ${{ github.actor_id }}+${{ github.actor }}@users.noreply.github.com

  image:
    name: Image for ${{ matrix.arch }}
    needs: publish
    # The repository variable IMAGE is REGISTRY/OWNER/nomad-gate, in lower case.
    if: vars.IMAGE != ''
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write # to push to GitHub's own registry
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build and push
        run: |
          name=$IMAGE:$(scripts/release version)-$ARCH
          docker build --tag "$name" .
          docker run --rm "$name" nomad-gate --version
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$name"
        env:
          ARCH: ${{ matrix.arch }}
          IMAGE: ${{ vars.IMAGE }}
          TOKEN: ${{ github.token }}

  index:
    name: Image for both
    needs: image
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write # to push to GitHub's own registry
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Join the images under one tag
        run: |
          name=$IMAGE:$(scripts/release version)
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$name" "$name-amd64" "$name-arm64"
        env:
          IMAGE: ${{ vars.IMAGE }}
          TOKEN: ${{ github.token }}
