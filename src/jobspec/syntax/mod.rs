//! HCL, in its native and its JSON syntax, as hcl-edit's tree.
//!
//! hcl-edit is neither judge nor printer: what goes to Nomad is the user's own text, edited by span,
//! and a value that hcl-edit refuses is left for Nomad to decide on.

mod error;
mod hcl_json;
pub mod json;
mod mend;
mod origins;
mod read;
mod stand_in;
mod tree;
mod unread;
mod visit;
mod words;

pub use error::{MAX_DEPTH, Span, SyntaxError};
pub use hcl_json::{file_from_json, literal_from_json};
pub use tree::{Expr, File, label, parse_file, with_expression};
pub use visit::{Surroundings, visit_file};
pub use words::{is_identifier, is_template, quote};
