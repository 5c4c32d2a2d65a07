//! What a run tells people and pipelines.

mod changes;
mod follow;
mod overview;
mod platforms;
mod progress;
mod secrets;
mod snapshots;
