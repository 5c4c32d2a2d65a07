//! The OCI distribution API: whether an image exists, its digest and its architectures. It is only ever read.

mod challenge;
mod client;
mod credentials;
mod lookups;
mod name;
mod session;

pub use client::Absence;
pub use credentials::Login;
pub use lookups::Registries;
pub use name::ImageName;
