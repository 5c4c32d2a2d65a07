//! Emptying nodes, putting them back, and removing those that have left.

pub mod drain;
mod evacuation;
mod names;
pub mod prune;
mod stranded;
pub mod undrain;
