//! What a job has to pass beyond its rollout: canaries, a soak and a command.

mod canaries;
mod soak;
mod verify;
