//! Plays a history on a cluster, and has the oracle judge each run.

use std::time::{Duration, Instant};

use serde_json::json;

use super::faults::FaultyProxy;
use super::history::{Command, Event, Fault, Flag, History, Moment, Release, Run, SOAK, Step, TIMEOUT};
use super::jobspec;
use super::observe::{Look, Observer};
use super::oracle::{self, Disagreement, Past};
use super::record::Record;
use crate::support::{Cluster, Gate, Running, Scene};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// How long an event gets to show, before the next step starts or the next job ends. Nothing rests on it:
/// the oracle goes by what it saw.
const TO_TAKE_EFFECT: Duration = Duration::from_secs(4);
/// A run's own timeout and its rollback's have both passed by then.
const KILL_AFTER: Duration = Duration::from_secs(TIMEOUT.as_secs() * 2 + 30);

/// Adds all that was said and seen to `transcript`, and stops at the first disagreement.
pub fn play(history: &History, cluster: &Cluster, transcript: &mut String) -> Result<(), Disagreement> {
    let scene = Scene::on(cluster);
    let observer = Observer::new(&scene, history.job.has_check);
    let mut player = Player { history, scene: &scene, observer, release: None, has_collected: false };
    let mut past = Past::default();
    for (step, number) in history.steps.iter().zip(1..) {
        match step {
            Step::Register(release) => {
                player.release = Some(*release);
                scene.register(&jobspec::job(&scene, &history.job, release));
            }
            Step::Between(event) => player.between(*event),
            Step::Run(run) => {
                let record = player.run(run, number);
                *transcript += &format!("---- step {number}: {record}");
                oracle::judge(&record, &player.observer.memory, &past)?;
                past.learn(&record);
            }
        }
    }
    Ok(())
}

struct Player<'a> {
    history: &'a History,
    scene: &'a Scene<'a>,
    observer: Observer<'a>,
    /// The last one that was submitted.
    release: Option<Release>,
    has_collected: bool,
}

impl<'a> Player<'a> {
    fn between(&mut self, event: Event) {
        self.observer.look();
        self.cause(event);
        let caused = Instant::now();
        // A run that follows a scaling at once meets its deployment, which is the harder case.
        while !matches!(event, Event::Scale(_)) && caused.elapsed() < TO_TAKE_EFFECT {
            std::thread::sleep(BETWEEN_LOOKS);
            self.observer.look();
        }
    }

    /// Whether it happened: Nomad refuses to scale during a deployment.
    fn cause(&mut self, event: Event) -> bool {
        match event {
            Event::Break => _ = self.scene.write(&format!("break-{}", self.release.unwrap().name()), ""),
            Event::Collect => {
                self.has_collected = true;
                self.scene.api.send("PUT", "/v1/system/gc", &json!({})).unwrap();
            }
            Event::Scale(count) => {
                let body = json!({"Count": count, "Target": {"Group": "web"}});
                return self
                    .scene
                    .api
                    .send("POST", &format!("/v1/job/{}/scale", self.scene.id), &body)
                    .is_ok();
            }
            Event::Outage => panic!("an outage needs a run"),
        }
        true
    }

    fn run(&mut self, run: &'a Run, step: usize) -> Record<'a> {
        let started = format!("next{step}-started");
        let finish = format!("next{step}-finish");
        let mut gate = self.command(run);
        if run.has(Flag::NextJob) {
            gate = gate.args(&[&self.scene.jobspec(&jobspec::next_job(self.scene, step, &started, &finish))]);
        }
        let proxy = FaultyProxy::start(&self.scene.api.address, run.fault);
        let mut record = Record::begin(&self.history.job, run, &mut self.observer, self.has_collected);
        let mut running = gate.env("NOMAD_ADDR", &proxy.proxy.address).spawn();
        let mut to_come = run.meanwhile.as_ref();
        let mut next_job_since = None;
        while record.before().at.elapsed() < KILL_AFTER && is_running_after_pause(&mut running, &mut record) {
            // Read before the look, so that the look shows the cluster as the event finds it.
            let is_soaking = running.has_said("soaking");
            if !is_soaking {
                record.not_yet_soaking = record.last_seen_running;
            }
            if self.scene.has(&started) {
                next_job_since.get_or_insert_with(Instant::now);
            }
            let has_come = |moment| match moment {
                Moment::Watching => proxy.proxy.requests().iter().any(|request| request.is_long_poll()),
                Moment::FirstFailure => has_new_failure(record.before(), record.after()),
                Moment::Soak => is_soaking,
                Moment::NextJob => next_job_since.is_some(),
            };
            let due = to_come.take_if(|(moment, _)| has_come(*moment));
            record.looks.push(self.observer.look());
            for event in due.into_iter().flat_map(|(_, events)| events) {
                if *event == Event::Outage {
                    proxy.begin_outage();
                } else if !self.cause(*event) {
                    continue;
                }
                record.events.push((Instant::now(), *event));
            }
            if record.next_job_released.is_none()
                && next_job_since.is_some_and(|at| at.elapsed() > TO_TAKE_EFFECT)
            {
                record.next_job_released = Some(Instant::now());
                self.scene.write(&finish, "");
            }
        }
        let output = if running.has_ended() { running.finish() } else { running.kill() };
        record.end(output, proxy.proxy.writes(), &mut self.observer);
        record
    }

    fn command(&mut self, run: &Run) -> Gate {
        let mut gate = match run.command {
            Command::Deploy(release) => {
                self.release = Some(release);
                self.scene.deploy(&jobspec::job(self.scene, &self.history.job, &release))
            }
            Command::Wait => self.scene.gate(&["wait", &self.scene.id]),
            Command::Promote => self.scene.gate(&["promote", &self.scene.id]),
            Command::Rollback => self.scene.gate(&["rollback", &self.scene.id]),
            Command::Restart => self.scene.gate(&["restart", &self.scene.id]),
            Command::Stop { purge } => {
                self.scene.gate(&["stop", &self.scene.id, "--if-exists", &format!("--purge={purge}")])
            }
        };
        let timeout = format!("{}s", TIMEOUT.as_secs());
        gate = gate.args(&["--timeout", &timeout]);
        if run.fault == Some(Fault::UnreadableChecks) {
            gate = gate.args(&["--retry-for", "6s"]);
        }
        for flag in &run.flags {
            gate = match flag {
                Flag::Rollback => gate.args(&["--rollback", "--rollback-timeout", &timeout]),
                Flag::CanaryPromote => gate.args(&["--canary", "promote"]),
                Flag::Soak => gate.args(&["--soak", &format!("{}s", SOAK.as_secs())]),
                Flag::NoFailFast => gate.args(&["--no-fail-fast"]),
                Flag::Rerun => gate.args(&["--rerun"]),
                Flag::NextJob => gate,
            };
        }
        gate
    }
}

/// Waits for the next look's turn, but no longer than the run lasts: the last look has to follow its end closely.
fn is_running_after_pause(running: &mut Running, record: &mut Record) -> bool {
    let since = Instant::now();
    loop {
        let now = Instant::now();
        if running.has_ended() {
            return false;
        }
        record.last_seen_running = now;
        if since.elapsed() >= BETWEEN_LOOKS {
            return true;
        }
        std::thread::sleep(BETWEEN_LOOKS / 10);
    }
}

fn has_new_failure(before: &Look, now: &Look) -> bool {
    let had_failed = |id: &str| before.allocations.iter().any(|one| one.id == id && one.has_failed());
    now.allocations.iter().any(|one| one.has_failed() && !had_failed(&one.id))
}
