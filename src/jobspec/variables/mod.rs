//! A jobspec's variables: their declarations, the values offered, and which of those are secret.

mod declarations;
mod inputs;
mod secrets;
mod var_file;

pub use declarations::declarations;
pub use inputs::{Assignment, EXPRESSION_HINT, Inputs, Options};
pub use secrets::Secrets;
