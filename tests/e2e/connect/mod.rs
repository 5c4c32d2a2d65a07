//! Reaching Nomad: access, logins, and a network or servers that fail.

mod access;
mod budget;
mod faults;
mod limits;
mod logins;
mod lost_writes;
