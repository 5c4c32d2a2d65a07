//! What a run tells people and pipelines.

mod follow;
mod platforms;
mod secrets;
