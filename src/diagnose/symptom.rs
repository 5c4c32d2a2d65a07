//! One thing that is wrong with one allocation, or with one group's placement.

use crate::jobspec::Place;
use crate::nomad::model::{Allocation, Group, Job};
use crate::result::Code;
use crate::verdict::{HealthRules, Now};

pub struct Symptom<'a> {
    pub code: Code,
    /// The group as people should read it; a drain adds the job's name.
    pub group: String,
    pub task: Option<&'a str>,
    /// Tells symptoms apart that share a code, group and task.
    pub variant: String,
    pub message: String,
    pub aside: String,
    pub allocation: Option<&'a Allocation>,
    /// How many allocations the group has had.
    pub peers: usize,
    pub exit_code: Option<i64>,
    pub place: Option<Place>,
    pub check_output: Option<String>,
    pub hint: Option<String>,
    /// A command that shows more, where `nomad alloc` would not.
    pub command: Option<String>,
    /// It has not been put right since.
    pub is_current: bool,
}

impl Symptom<'_> {
    pub fn new(code: Code, group: &str, message: String) -> Self {
        Self {
            code,
            group: group.to_owned(),
            task: None,
            variant: String::new(),
            message,
            aside: String::new(),
            allocation: None,
            peers: 0,
            exit_code: None,
            place: None,
            check_output: None,
            hint: None,
            command: None,
            is_current: true,
        }
    }
}

/// One group, and what is needed to examine its allocations.
pub struct GroupContext<'a> {
    pub job: &'a Job,
    pub group: &'a Group,
    /// As people should read it.
    pub name: String,
    pub rules: HealthRules<'a>,
    pub now: Now,
}
