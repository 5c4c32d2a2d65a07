//! What a task's event means, as far as only its type and text tell.

use super::allocation::{TaskEvent, TaskState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incident {
    Exited,
    DriverFailed,
    ArtifactFailed,
    SetupFailed,
    TemplateBlocked,
    TemplateFailed,
    /// Nomad killed the task, and counts that as its failure.
    Killed,
    Restarted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Download {
    Image,
    Artifacts,
}

impl TaskState {
    /// The download that the task has not got past, and the event with which it began.
    pub fn download(&self) -> Option<(Download, &TaskEvent)> {
        let is_over = |event: &TaskEvent| event.is_start() || event.incident().is_some();
        let since = self.events.iter().rev().take_while(|event| !is_over(event));
        let last = since.clone().find_map(TaskEvent::download)?;
        let first = since.filter(|event| event.download() == Some(last)).last()?;
        Some((last, first))
    }

    /// The position among its events of the last exit that it made by itself, with nobody's order.
    pub fn last_own_exit(&self) -> Option<usize> {
        (1..self.events.len()).rfind(|&position| {
            let (before, exit) = (&self.events[..position], &self.events[position]);
            // An order that comes while the task is starting is listed before the start.
            let mut this_run = before.iter().rev().take_while(|event| event.kind != "Restarting");
            exit.incident() == Some(Incident::Exited)
                && before.last().is_some_and(TaskEvent::is_start)
                && !this_run.any(|event| event.kind == "Killing")
        })
    }

    /// It has neither run nor failed.
    pub fn has_yet_to_start(&self) -> bool {
        !self.is_running()
            && !self.failed
            && self.restarts == 0
            && !self.events.iter().any(TaskEvent::is_start)
    }

    pub fn is_between_runs(&self) -> bool {
        self.restarts > 0 && !self.is_running() && !self.is_dead()
    }
}

impl TaskEvent {
    fn download(&self) -> Option<Download> {
        let said = self.display_message.to_ascii_lowercase();
        match self.kind.as_str() {
            "Downloading Artifacts" => Some(Download::Artifacts),
            "Driver" if said.contains("downloading image") || said.contains("pull") => Some(Download::Image),
            _ => None,
        }
    }

    pub fn incident(&self) -> Option<Incident> {
        let said = &self.display_message;
        match self.kind.as_str() {
            "Terminated" => Some(Incident::Exited),
            "Driver Failure" => Some(Incident::DriverFailed),
            "Failed Artifact Download" => Some(Incident::ArtifactFailed),
            // A failed download is told twice, the second time as a failed hook.
            "Setup Failure" | "Failed Validation" | "Task hook failed" if !said.starts_with("artifacts:") => {
                Some(Incident::SetupFailed)
            }
            "Template" if said.starts_with("Missing") => Some(Incident::TemplateBlocked),
            "Killing" if self.fails_task && said.starts_with("Template") => Some(Incident::TemplateFailed),
            "Killing" if self.fails_task => Some(Incident::Killed),
            "Restart Signaled" => Some(Incident::Restarted),
            _ => None,
        }
    }

    pub fn is_start(&self) -> bool {
        self.kind == "Started"
    }

    /// Every task has these, whatever becomes of it.
    pub fn is_routine(&self) -> bool {
        matches!(self.kind.as_str(), "Received" | "Task Setup")
    }

    /// After one of these, the exit that follows was Nomad's doing: a healthy sidecar exits 130 and an
    /// innocent sibling 137.
    pub fn is_order_to_stop(&self) -> bool {
        matches!(
            self.kind.as_str(),
            "Killing" | "Restart Signaled" | "Sibling Task Failed" | "Leader Task Dead" | "Main Tasks Dead"
        )
    }

    pub fn is_missed_deadline(&self) -> bool {
        self.display_message.contains("deadline")
    }
}
