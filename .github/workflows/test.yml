name: Test

on:
  pull_request:
  push:
    branches: ["**"]
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # Pinned, since a newer Clippy has new lints and would stop a release. The Dockerfile names it too.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  test:
    name: Test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The runner's image has rustup, Python, shellcheck and conda.
      - name: Set up Rust and conda
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
          echo "$CONDA/condabin" >>"$GITHUB_PATH"
      - run: .ci/run

  archive:
    name: Archive for ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/release archive "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
          # The Windows image has no assembler for aws-lc.
          AWS_LC_SYS_PREBUILT_NASM: "1"
      - if: runner.os == 'Linux'
        run: scripts/test-archive target/dist/*.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: target/dist/*.tar.gz
          if-no-files-found: error
          retention-days: 7
