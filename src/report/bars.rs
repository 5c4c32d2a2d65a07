//! On a terminal: a status line for each subject and a bar for each group, redrawn in place.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::result::{SubjectId, Summary};
use crate::text::Line;

const MAX_GROUPS: usize = 12;

pub struct Bars {
    area: MultiProgress,
    colour: bool,
    /// The status line first.
    by_subject: BTreeMap<SubjectId, Vec<ProgressBar>>,
}

impl Bars {
    pub fn new(colour: bool) -> Self {
        Self { area: MultiProgress::new(), colour, by_subject: BTreeMap::new() }
    }

    pub fn update(&mut self, id: SubjectId, summary: &Summary) {
        if !summary.is_waiting() || summary.awaited().is_empty() {
            for bar in self.by_subject.remove(&id).unwrap_or_default() {
                self.area.remove(&bar);
            }
            return;
        }
        let style = |template: &str| {
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
        };
        let bars = self.by_subject.entry(id).or_insert_with(|| {
            let status = self.area.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
            status.set_style(style("{spinner} {elapsed:>3} {wide_msg}"));
            status.enable_steady_tick(Duration::from_millis(120));
            vec![status]
        });
        bars[0].set_message(format!("{}: waiting for {}", summary.title, summary.awaited()));
        let counts = summary.live_counts();
        let width =
            counts.iter().map(|count| Line::from(&count.group).as_str().chars().count()).max().unwrap_or(0);
        for bar in bars.split_off(bars.len().min(counts.len() + 1)) {
            self.area.remove(&bar);
        }
        for (position, group) in counts.iter().take(MAX_GROUPS).enumerate() {
            if bars.len() == position + 1 {
                let template =
                    format!("  {{prefix}} {{bar:30{}}} {{msg}}", if self.colour { ".green" } else { "" });
                let bar =
                    ProgressBar::new(0).with_style(style(&template)).with_finish(ProgressFinish::AndClear);
                bars.push(self.area.insert_after(&bars[position], bar));
            }
            let bar = &bars[position + 1];
            bar.set_length(group.desired.max(1) as u64);
            bar.set_position(group.healthy as u64);
            bar.set_prefix(format!("{:<width$}", Line::from(&group.group)));
            bar.set_message(format!("{} of {}", group.healthy, group.desired));
        }
    }

    /// Lets `write` put lines above the bars.
    pub fn above(&self, write: impl FnOnce()) {
        self.area.suspend(write);
    }
}

impl Drop for Bars {
    fn drop(&mut self) {
        for bar in self.by_subject.values().flatten() {
            bar.finish_and_clear();
        }
        let _ = self.area.clear();
    }
}
