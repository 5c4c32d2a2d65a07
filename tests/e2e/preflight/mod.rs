//! What `--preflight`, `--pin-images` and `plan` find before a deploy, as far as it takes no Docker.

mod foresight;
mod registry_faults;
mod templates;
