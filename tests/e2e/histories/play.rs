//! Plays a history on a cluster, and has the oracle judge each run.

use std::time::{Duration, Instant};

use serde_json::json;

use super::faults::FaultyProxy;
use super::history::{Command, Event, Fault, Flag, History, Moment, Release, Run, SOAK, Step, TIMEOUT};
use super::jobspec;
use super::observe::{Look, Observer};
use super::oracle::{self, Disagreement, Past};
use super::record::Record;
use crate::support::{Cluster, Gate, Request, Running, Scene, eventually};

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
                past.learn(&record, &player.observer.memory);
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
        if let Event::KillNode(node) = event {
            eventually("the node to be down", || self.scene.cluster.node(node)["Status"] == "down");
        }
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
            Event::KillNode(node) => {
                self.scene.cluster.kill_agent(node);
                self.scene.write(&format!("dead-{node}"), "");
                self.observer.dead_node = Some(node);
            }
            Event::Outage | Event::Signal(_) => panic!("{event:?} needs a run"),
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
            let is_soaking = running.has_said_both(&format!("{} v", self.scene.id), "soaking");
            if !is_soaking {
                record.not_yet_soaking = record.last_seen_running;
            }
            if self.scene.has(&started) {
                next_job_since.get_or_insert_with(Instant::now);
            }
            let has_come = |moment| match moment {
                Moment::Watching => proxy.proxy.requests().iter().any(|request| {
                    request.is_long_poll() && request.path().contains(&format!("{}/", self.scene.id))
                }),
                Moment::FirstFailure => has_new_failure(record.before(), record.after()),
                Moment::Soak => is_soaking,
                Moment::NextJob => next_job_since.is_some(),
            };
            let due = to_come.take_if(|(moment, _)| has_come(*moment));
            record.looks.push(self.observer.look());
            for event in due.into_iter().flat_map(|(_, events)| events) {
                match *event {
                    Event::Outage => proxy.begin_outage(),
                    Event::Signal(signal) if !running.has_ended() => running.signal(signal),
                    Event::Signal(_) => continue,
                    other if !self.cause(other) => continue,
                    _ => {}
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
        let output =
            if running.has_ended() && record.signal().is_none() { running.finish() } else { running.kill() };
        let first = jobspec::first_id(self.scene);
        let is_of_first = |request: &Request| {
            request.path().contains(&first) || String::from_utf8_lossy(&request.body).contains(&first)
        };
        let writes =
            proxy.proxy.requests().into_iter().filter(|request| request.is_write() && !is_of_first(request));
        record.end(output, writes.map(|request| request.path().to_owned()).collect(), &mut self.observer);
        record
    }

    fn command(&mut self, run: &Run) -> Gate {
        let mut gate = match run.command {
            Command::Deploy(release) => {
                self.release = Some(release);
                let first = run.has(Flag::FirstJob).then(|| jobspec::first_job(self.scene, &release));
                let jobs = first.into_iter().chain([jobspec::job(self.scene, &self.history.job, &release)]);
                jobs.fold(self.scene.gate(&["deploy"]), |gate, job| gate.args(&[&self.scene.jobspec(&job)]))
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
        if matches!(run.command, Command::Deploy(_) | Command::Promote) {
            gate = gate.args(&["--rollback-timeout", &timeout]);
        }
        if run.fault == Some(Fault::UnreadableChecks) {
            gate = gate.args(&["--retry-for", "6s"]);
        }
        for flag in &run.flags {
            gate = match flag {
                Flag::Rollback => gate.args(&["--rollback"]),
                Flag::NoRollback => gate.args(&["--rollback=false"]),
                Flag::CanaryPromote => gate.args(&["--canary", "promote"]),
                Flag::Soak => gate.args(&["--soak", &format!("{}s", SOAK.as_secs())]),
                Flag::NoFailFast => gate.args(&["--no-fail-fast"]),
                Flag::Rerun => gate.args(&["--rerun"]),
                Flag::NextJob | Flag::FirstJob => gate,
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
