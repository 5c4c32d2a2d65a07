//! What Nomad sends back. A model names only the fields that we use, and takes a missing or null
//! one as empty, except for the one that tells the real thing from any other JSON object.

use serde::{Deserialize, Deserializer};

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
                #[serde(default, deserialize_with = "super::or_empty" $(, rename = $field_name)?)]
                pub $field: $type,
            )*
        }
    )*};
}

mod address;
mod allocation;
mod answer;
mod deployment;
mod evaluation;
mod fault;
mod job;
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
pub use node::*;
pub use phrase::*;
pub use plan::*;
pub use shortage::*;
pub use task_event::*;
pub use time::*;

fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
