//! What Nomad sends back. A model names only the fields that we use, and takes a missing or null
//! one as empty, in a list or a map too, except for the one that tells the real thing from any other JSON object.

macro_rules! model {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident $(($key:ident: $key_type:ty = $key_name:literal))? {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty $(= $field_name:literal)?,)*
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(rename_all = "PascalCase")]
        pub struct $name {
            $(#[serde(rename = $key_name)] pub $key: $key_type,)?
            $(
                $(#[$field_attribute])*
                #[serde(default, deserialize_with = "super::lenient::Lenient::read" $(, rename = $field_name)?)]
                pub $field: $type,
            )*
        }

        impl super::lenient::Plain for $name {}
    )*};
}

mod address;
mod allocation;
mod answer;
mod deployment;
mod evaluation;
mod fault;
mod job;
mod lenient;
mod node;
mod phrase;
mod plan;
mod shortage;
mod task_event;
mod time;

pub use address::*;
pub use allocation::*;
pub use answer::*;
pub use deployment::*;
pub use evaluation::*;
pub use fault::*;
pub use job::*;
pub use lenient::List;
pub use node::*;
pub use phrase::*;
pub use plan::*;
pub use shortage::*;
pub use task_event::*;
pub use time::*;
