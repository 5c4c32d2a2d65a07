#!/usr/bin/env bash
# Prints the path of a nomad-gate that matches this copy of the action: the release archive that
# checksums.txt names for this runner, or else a build of the sources beside it.
#
# Only a release's own commit has checksums.txt. Each line is a SHA-256, two spaces and a URL.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# Neither a download nor a dependency's build script has any use for the job's credentials.
unset "${!NOMAD_@}" ACTIONS_ID_TOKEN_REQUEST_URL ACTIONS_ID_TOKEN_REQUEST_TOKEN

die() {
  echo "nomad-gate: $*" >&2
  exit 1
}

# One folder for each copy of the action, which later steps of the job find again. The runner's
# temporary folder is outside the workspace, so no .cargo/config.toml, rust-toolchain.toml or Cargo
# workspace of the project being deployed reaches a build there.
work=${RUNNER_TEMP:?}/nomad-gate-$(cksum <<<"$root" | cut -d' ' -f1)
mkdir -p "$work"
cd "$work"
exe=nomad-gate
[[ $RUNNER_OS != Windows ]] || exe=nomad-gate.exe

case $RUNNER_OS-$RUNNER_ARCH in
  Linux-X64) target=x86_64-unknown-linux-gnu ;;
  Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
  macOS-X64) target=x86_64-apple-darwin ;;
  macOS-ARM64) target=aarch64-apple-darwin ;;
  Windows-X64) target=x86_64-pc-windows-msvc ;;
  *) target=none ;;
esac

url=''
if [[ -f $root/action/checksums.txt ]]; then
  read -r expected url < <(grep -F -e "-$target.tar.gz" "$root/action/checksums.txt") || true
fi

if [[ -n $url ]]; then
  archive=$expected.tar.gz
  if [[ -f $archive ]] || { curl -fsSL --retry 3 --connect-timeout 20 --max-time 300 -o download "$url" && mv download "$archive"; }; then
    actual=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$archive" | cut -d' ' -f1)
    if [[ $actual != "$expected" ]]; then
      rm "$archive"
      die "$url does not match its checksum: it has $actual, and should have $expected"
    fi
    tar -xzf "$archive" "$exe"
    echo "$PWD/$exe"
    exit
  fi
  echo "::warning title=nomad-gate::cannot download $url, so building from source" >&2
fi

command -v cargo >/dev/null ||
  die "there is no release archive to use and no cargo to build with; install Rust, or set the binary input"

echo "::group::Build nomad-gate" >&2
mkdir -p source
(cd "$root" && tar -cf - --exclude=./target --exclude=./.git .) | tar -xf - -C source
unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_RUSTFLAGS CARGO_BUILD_TARGET
# Unoptimised: each job pays for this build, and the binary spends its time waiting for Nomad.
status=0
cargo build --locked --bin nomad-gate --manifest-path source/Cargo.toml --target-dir target >&2 || status=$?
echo "::endgroup::" >&2
[[ $status == 0 ]] || die "the build failed"
echo "$PWD/target/debug/$exe"
