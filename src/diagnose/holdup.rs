//! The task that keeps an allocation from getting under way, though nothing has failed.

use crate::jobspec::Place;
use crate::nomad::model::{Allocation, Download, Group, Moment};

#[derive(Clone, Copy)]
pub struct Holdup<'a> {
    pub task: &'a str,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Downloading(Download, Moment),
    Prestart,
    /// Nomad retries a Vault that is out of reach, and has no event for that.
    BeforeStart {
        uses_vault: bool,
    },
}

impl<'a> Holdup<'a> {
    /// A task that waits its turn is not the one to show, so the stages are tried in this order.
    pub fn of(group: &Group, allocation: &'a Allocation) -> Option<Self> {
        let lifecycle = |task: &str| group.task(task).and_then(|task| task.lifecycle.as_ref());
        let hook = |task: &str| lifecycle(task).map_or("", |lifecycle| lifecycle.hook.as_str());
        for (task, state) in allocation.tasks() {
            if let Some((download, began)) = state.download() {
                return Some(Self { task, stage: Stage::Downloading(download, began.time) });
            }
        }
        for (task, state) in allocation.tasks() {
            let is_sidecar = lifecycle(task).is_some_and(|lifecycle| lifecycle.sidecar);
            if hook(task) == "prestart" && !is_sidecar && state.is_running() {
                return Some(Self { task, stage: Stage::Prestart });
            }
        }
        for turn in ["prestart", "", "poststart"] {
            for (task, state) in allocation.tasks() {
                if hook(task) == turn && state.has_yet_to_start() {
                    let uses_vault = group.task(task).is_some_and(|task| task.vault.is_some());
                    return Some(Self { task, stage: Stage::BeforeStart { uses_vault } });
                }
            }
        }
        None
    }

    /// To follow "is" or "was".
    pub fn doing(&self) -> &'static str {
        match self.stage {
            Stage::Downloading(Download::Image, _) => "still pulling its image",
            Stage::Downloading(Download::Artifacts, _) => "still downloading artifacts",
            Stage::Prestart => "still running as a prestart task",
            Stage::BeforeStart { .. } => "still waiting to start",
        }
    }

    pub fn hint(&self) -> &'static str {
        match self.stage {
            Stage::Downloading(Download::Image, _) => {
                "check the registry, from the node; if the image is only large, raise healthy_deadline"
            }
            Stage::Downloading(Download::Artifacts, _) => {
                "check the artifact's source, from the node; if it is only large, raise healthy_deadline"
            }
            Stage::Prestart => {
                "the main tasks wait for it to end; if it is meant to keep running, set sidecar = true"
            }
            Stage::BeforeStart { uses_vault: true } => {
                "it may be waiting for its Vault token: check that Vault is unsealed, and in reach of the node"
            }
            Stage::BeforeStart { uses_vault: false } => {
                "the node's Nomad log may say why; if it is only slow to start, raise healthy_deadline"
            }
        }
    }

    pub fn downloading_since(&self) -> Option<Moment> {
        match self.stage {
            Stage::Downloading(_, since) => Some(since),
            _ => None,
        }
    }

    pub fn place(&self, group: &Group) -> Place {
        let group = group.name.clone();
        let task = self.task.to_owned();
        match self.stage {
            Stage::Downloading(Download::Artifacts, _) => Place::Artifact { group, task },
            _ => Place::Task { group, task },
        }
    }
}
