//! What to say of a group's checks.

use crate::nomad::model::{Answer, Group};

pub fn hint(answer: Answer) -> &'static str {
    match answer {
        Answer::Status(404 | 405) => {
            "the task answers, but does not serve this: check the check's path and method"
        }
        Answer::Status(401 | 403) => {
            "the task answers, and wants credentials: give the check a header, or an open path"
        }
        Answer::Status(_) => "the task answers, with an error: its reply and its logs may say why",
        Answer::CannotConnect => {
            "the check cannot connect: check that the task listens on the check's port, and not on loopback only"
        }
        Answer::TooSlow => "the task does not answer within the check's timeout",
        Answer::Other => "check that the task listens on the check's port, and passes what the check tests",
    }
}

/// `ready of service web`. Consul is searched by service, so a check's name alone is not enough.
pub fn consul_check_names(group: &Group) -> Vec<String> {
    let mut names = Vec::new();
    for service in group.all_services().filter(|service| !service.is_native()) {
        for check in service.health_checks() {
            names.push(format!("{} of service {}", check.name, service.name));
        }
    }
    names
}
