//! What `plan` and `--preflight` find before a deploy, as far as it takes no Docker.

mod diff;
mod drift;
mod images;
mod placement;
mod preflight;
mod warnings;
