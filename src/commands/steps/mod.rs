//! Steps that several commands share.

pub mod evacuate;
pub mod follow;
pub mod gate;
pub mod nodes;
pub mod pin;
pub mod prepare;
pub mod release;
pub mod rollback;
pub mod shell;
pub mod together;
pub mod verify;
