#!/usr/bin/env bash
# Prints the path of a nomad-gate that matches this copy of the action: the release archive that
# checksums.txt names for this runner, or else a build of the sources beside it. If it fails, it prints why.
#
# With --describe-cache it builds nothing. If a build will be needed, it writes the step outputs `key`
# and `path`, under which GitHub's cache keeps one.
#
# Only a release's own commit has checksums.txt. Each line is a SHA-256, two spaces and a URL.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# Neither a download nor a dependency's build script has any use for the job's credentials.
unset "${!NOMAD_@}" "${!CONSUL_@}" "${!GATE_INPUT_@}" ACTIONS_ID_TOKEN_REQUEST_URL ACTIONS_ID_TOKEN_REQUEST_TOKEN

die() {
  echo "$*"
  exit 1
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

# Succeeds if this runner has an archive, and it has been fetched.
download() {
  local target
  case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) target=x86_64-unknown-linux-gnu ;;
    Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
    macOS-X64) target=x86_64-apple-darwin ;;
    macOS-ARM64) target=aarch64-apple-darwin ;;
    Windows-X64) target=x86_64-pc-windows-msvc ;;
    *) return 1 ;;
  esac
  [[ -f $root/action/checksums.txt && ! -f download-failed ]] || return 1
  read -r expected url < <(grep -F -e "-$target.tar.gz" "$root/action/checksums.txt") || return 1
  archive=$expected.tar.gz
  [[ ! -f $archive ]] || return 0
  curl -fsSL --retry 3 --connect-timeout 20 --max-time 300 -o download "$url" && mv download "$archive" && return 0
  touch download-failed
  echo "::warning title=nomad-gate::cannot download $url, so building from source" >&2
  return 1
}

unpack() {
  local actual
  actual=$(sha256 <"$archive")
  if [[ $actual != "$expected" ]]; then
    rm "$archive"
    die "$url does not match its checksum: it has $actual, and should have $expected"
  fi
  tar -xzf "$archive" "$exe"
}

# A build is for these sources, and runs only with a C library as new as the one that it was built on.
cache_key() {
  {
    getconf GNU_LIBC_VERSION 2>/dev/null || true
    cd "$root"
    find Cargo.toml Cargo.lock src -type f | LC_ALL=C sort | tr '\n' '\0' | xargs -0 tail -n +1
  } | sha256
}

build() {
  local needed status=0
  needed=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' "$root/Cargo.toml")
  local advice="Install Rust $needed or later and a C compiler in an earlier step, use the action at a release's tag, or set the binary input"
  cargo --version >&2 2>/dev/null ||
    die "nomad-gate has to be built from source here, and this runner has no Rust. $advice"

  echo "::group::Build nomad-gate" >&2
  mkdir -p source "$built"
  (cd "$root" && tar -cf - --exclude=./target --exclude=./.git .) | tar -xf - -C source
  unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_RUSTFLAGS CARGO_BUILD_TARGET
  # Unoptimised, since the binary spends its time waiting for Nomad. Windows runners have no assembler for aws-lc.
  AWS_LC_SYS_PREBUILT_NASM=1 cargo build --locked --bin nomad-gate --manifest-path source/Cargo.toml --target-dir target >&2 || status=$?
  echo "::endgroup::" >&2
  [[ $status == 0 ]] || die "the build of nomad-gate failed, and the log says why. $advice"
  cp -f "target/debug/$exe" "$built"
  echo built=true >>"${GITHUB_OUTPUT:-/dev/null}"
}

# One folder for each copy of the action, which later steps of the job find again. The runner's
# temporary folder is outside the workspace, so no .cargo/config.toml, rust-toolchain.toml or Cargo
# workspace of the project being deployed reaches a build there.
work=${RUNNER_TEMP:?}/nomad-gate-$(cksum <<<"$root" | cut -d' ' -f1)
mkdir -p "$work"
cd "$work"
exe=nomad-gate
[[ $RUNNER_OS != Windows ]] || exe=nomad-gate.exe

if download; then
  [[ ${1:-} != --describe-cache ]] || exit 0
  unpack
  echo "$PWD/$exe"
  exit
fi

key=nomad-gate-$RUNNER_OS-$RUNNER_ARCH-$(cache_key)
built=$RUNNER_TEMP/$key
if [[ ${1:-} == --describe-cache ]]; then
  [[ -f $built/$exe ]] || printf 'key=%s\npath=%s\n' "$key" "$built" >>"$GITHUB_OUTPUT"
  exit
fi
"$built/$exe" --version >/dev/null 2>&1 || build
echo "$(cd "$built" && pwd)/$exe"
