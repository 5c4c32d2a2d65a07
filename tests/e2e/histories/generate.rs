//! A seed, to a history. A change here gives every seed a new history, so choose the fixed seeds again.

use fastrand::Rng;
use rustix::process::Signal;

use super::history::{
    Canary, Command, Event, Fault, Flag, Flaw, History, Kind, Moment, NODES, Place, Release, Run, Settings,
    Step, Update,
};

pub fn history(seed: u64) -> History {
    let mut dice = Dice(Rng::with_seed(seed));
    let job = settings(&mut dice);
    let collects = dice.chance(25);
    let loses_node = !collects && !job.kind.is_batch() && dice.chance(15);
    let has_first_job = !job.kind.is_batch() && dice.chance(25);
    let release = Release { number: 0, flaw: None, is_untidy: false };
    let mut generator = Generator { dice, job, collects, loses_node, has_first_job, release };
    History { job, steps: generator.steps() }
}

struct Dice(Rng);

impl Dice {
    fn chance(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.u32(..choices.len() as u32) as usize]
    }
}

fn settings(dice: &mut Dice) -> Settings {
    use Kind::{Batch, Service, Sysbatch, System};
    let kind =
        dice.pick(&[Service, Service, Service, Service, System, System, System, System, Batch, Sysbatch]);
    let count = match kind {
        Service | Batch => dice.pick(&[1, 2, 3]),
        System => 1,
        Sysbatch => dice.pick(&[1, 2]),
    };
    // Without the block, a service would take Nomad's ten seconds for each allocation in turn.
    let has_update = kind == Service || (kind == System && dice.chance(90));
    let update = has_update.then(|| update(dice));
    Settings {
        kind,
        count,
        update,
        has_side_group: kind == Service && dice.chance(45),
        has_parked_group: kind == Service && dice.chance(30),
        // Nomad's default deadline for a failing check is five minutes.
        has_check: has_update && dice.chance(60),
        restarts: dice.pick(&[0, 0, 1]),
        reschedules: dice.pick(&[0, 1]),
    }
}

fn update(dice: &mut Dice) -> Update {
    let max_parallel = dice.pick(&[0, 1, 1, 1, 2, 2, 3]);
    if max_parallel == 0 {
        return Update { max_parallel, canary: Canary::None, auto_revert: None };
    }
    let canary =
        dice.pick(&[Canary::None, Canary::None, Canary::Manual, Canary::Manual, Canary::AutoPromote]);
    Update { max_parallel, canary, auto_revert: dice.pick(&[None, None, Some(false), Some(true)]) }
}

struct Generator {
    dice: Dice,
    job: Settings,
    /// Few histories do, because each needs a cluster of its own.
    collects: bool,
    /// Likewise. It is false again once the node has been killed.
    loses_node: bool,
    has_first_job: bool,
    /// The last one that was submitted.
    release: Release,
}

impl Generator {
    fn steps(&mut self) -> Vec<Step> {
        // Most first releases are good, so that there is something to replace and to go back to.
        self.next_release(if self.job.kind.is_batch() { 50 } else { 15 });
        let mut steps = vec![self.run(Command::Deploy(self.release), false)];
        let more_runs =
            if self.job.kind.is_batch() { self.dice.pick(&[1, 2]) } else { self.dice.pick(&[2, 3]) };
        for _ in 0..more_runs {
            steps.extend(self.between());
            let is_held = self.job.has_manual_canary() && self.release.number > 1;
            if is_held && self.dice.chance(35) {
                steps.push(self.run(Command::Promote, false));
            } else if self.dice.chance(if self.release.number == 1 { 75 } else { 45 }) {
                steps.extend(self.release_anew());
            } else {
                steps.push(self.repeat());
            }
        }
        steps.extend(self.afterwards());
        steps.into_iter().flat_map(|step| self.maybe_cancelled(step)).collect()
    }

    fn maybe_cancelled(&mut self, step: Step) -> Vec<Step> {
        let Step::Run(run @ Run { command: Command::Deploy(_) | Command::Promote, .. }) = &step else {
            return vec![step];
        };
        if run.has(Flag::Rerun) || !self.dice.chance(15) {
            return vec![step];
        }
        let moment =
            if run.has(Flag::Soak) && self.dice.chance(60) { Moment::Soak } else { Moment::Watching };
        let signal = Event::Signal(self.dice.pick(&[Signal::TERM, Signal::KILL]));
        let flags = run.flags.iter().copied().filter(|flag| *flag != Flag::NextJob).collect();
        vec![Step::Run(Run { meanwhile: Some((moment, vec![signal])), flags, ..run.clone() }), step]
    }

    fn kill_node(&mut self, percent: u32) -> Option<Event> {
        let is_due = self.loses_node && self.dice.chance(percent);
        self.loses_node &= !is_due;
        is_due.then(|| Event::KillNode(self.dice.pick(&NODES)))
    }

    /// What people do to a job with no jobspec at hand.
    fn afterwards(&mut self) -> Vec<Step> {
        use Command::{Restart, Rollback};
        let mut commands = Vec::new();
        if !self.job.kind.is_batch() {
            let choices: [&[Command]; 6] = [
                &[],
                &[Rollback],
                &[Rollback, Rollback],
                &[Restart],
                &[Restart, Rollback],
                &[Rollback, Restart],
            ];
            commands.extend(self.dice.pick(&choices));
        }
        if self.dice.chance(50) {
            commands.push(Command::Stop { purge: self.dice.chance(50) });
        }
        let mut steps = Vec::new();
        for command in commands {
            steps.push(Step::Run(Run {
                command,
                flags: Vec::new(),
                fault: self.dice.chance(30).then_some(Fault::LostReplies),
                meanwhile: self.dice.chance(15).then(|| (Moment::Watching, vec![Event::Outage])),
            }));
        }
        steps
    }

    fn next_release(&mut self, percent_flawed: u32) {
        let flaw = self.dice.chance(percent_flawed).then(|| (self.flaw(), self.place()));
        let is_untidy = !self.job.kind.is_batch() && self.dice.chance(15);
        self.release = Release { number: self.release.number + 1, flaw, is_untidy };
    }

    fn flaw(&mut self) -> Flaw {
        if !self.job.kind.is_batch() && self.dice.chance(20) {
            self.dice.pick(&[Flaw::FailingPrestart, Flaw::FailingPoststart])
        } else if self.job.has_check {
            self.dice.pick(&[Flaw::Crash, Flaw::FailingCheck, Flaw::LateCrash, Flaw::LateFailingCheck])
        } else {
            self.dice.pick(&[Flaw::Crash, Flaw::Crash, Flaw::LateCrash])
        }
    }

    fn place(&mut self) -> Place {
        if self.job.has_side_group && self.dice.chance(35) {
            Place::SideGroup
        } else if self.dice.chance(40) {
            Place::Everywhere
        } else if self.job.count > 1 && self.dice.chance(50) {
            Place::Index(self.dice.pick(&[0, 1]))
        } else {
            Place::Node(self.dice.pick(&NODES))
        }
    }

    fn between(&mut self) -> Vec<Step> {
        let mut events = Vec::new();
        if self.can_break() && self.dice.chance(70) {
            events.push(Event::Break);
        }
        if self.job.kind == Kind::Service && self.dice.chance(10) {
            events.push(self.scale());
        }
        if self.collects && self.dice.chance(40) {
            events.push(Event::Collect);
        }
        events.extend(self.kill_node(30));
        events.into_iter().map(Step::Between).collect()
    }

    fn can_break(&self) -> bool {
        self.release.has_late_flaw() && !self.job.kind.is_batch()
    }

    fn scale(&mut self) -> Event {
        let counts: Vec<usize> = (1..=3).filter(|count| *count != self.job.count).collect();
        Event::Scale(self.dice.pick(&counts))
    }

    fn release_anew(&mut self) -> Vec<Step> {
        self.next_release(if self.release.flaw.is_some() { 30 } else { 70 });
        if self.dice.chance(15) {
            vec![Step::Register(self.release), self.run(Command::Wait, false)]
        } else {
            vec![self.run(Command::Deploy(self.release), false)]
        }
    }

    /// A pipeline's retry, or its later step.
    fn repeat(&mut self) -> Step {
        if self.dice.chance(35) {
            return self.run(Command::Wait, false);
        }
        let is_rerun = self.dice.chance(30);
        self.run(Command::Deploy(self.release), is_rerun)
    }

    fn run(&mut self, command: Command, is_rerun: bool) -> Step {
        let mut run = Run { command, flags: self.flags(command, is_rerun), fault: None, meanwhile: None };
        let mut faults = Vec::new();
        if run.may_write() {
            faults.push(Fault::LostReplies);
        }
        if self.job.has_check {
            faults.extend([Fault::UnreadableChecks, Fault::UnreadableChecks, Fault::ForbiddenChecks]);
        }
        if !faults.is_empty() && self.dice.chance(30) {
            run.fault = Some(self.dice.pick(&faults));
        }
        run.meanwhile = self.meanwhile(&run);
        Step::Run(run)
    }

    fn flags(&mut self, command: Command, is_rerun: bool) -> Vec<Flag> {
        let is_deploy = matches!(command, Command::Deploy(_));
        let is_long_lived = !self.job.kind.is_batch();
        let can_break = self.can_break();
        let (may_go_back, is_wide) = (!matches!(command, Command::Wait), self.dice.chance(50));
        let candidates = [
            (Flag::Rollback, may_go_back && is_wide, 50),
            (Flag::NoRollback, may_go_back && !is_wide, 60),
            (Flag::FirstJob, is_deploy && self.has_first_job, 100),
            (Flag::CanaryPromote, is_deploy && self.job.has_manual_canary(), 45),
            (Flag::Soak, is_long_lived, if can_break || self.loses_node { 50 } else { 20 }),
            (Flag::NoFailFast, self.job.update.is_some(), 15),
            (Flag::Rerun, is_rerun, 100),
            (Flag::NextJob, is_deploy && is_long_lived, if can_break { 35 } else { 5 }),
        ];
        let mut flags = Vec::new();
        for (flag, applies, percent) in candidates {
            if applies && self.dice.chance(percent) {
                flags.push(flag);
            }
        }
        flags
    }

    fn meanwhile(&mut self, run: &Run) -> Option<(Moment, Vec<Event>)> {
        // A run that is short of patience, for its unreadable checks, may not outlast an outage.
        let may_have_outage = run.fault != Some(Fault::UnreadableChecks);
        if run.has(Flag::Soak)
            && let Some(kill) = self.kill_node(80)
        {
            return Some((Moment::Soak, vec![kill]));
        }
        let mut events = Vec::new();
        if run.has(Flag::NextJob) || run.has(Flag::Soak) {
            let moment = if run.has(Flag::NextJob) { Moment::NextJob } else { Moment::Soak };
            if self.job.kind == Kind::Service && self.dice.chance(40) {
                events.push(self.scale());
            }
            if moment == Moment::Soak && may_have_outage && self.dice.chance(35) {
                events.push(Event::Outage);
            }
            if self.can_break() && self.dice.chance(80) {
                events.push(Event::Break);
            }
            if !events.is_empty() {
                return Some((moment, events));
            }
        }
        let is_flawed = self.release.flaw.is_some();
        let moment = if is_flawed && self.dice.chance(70) { Moment::FirstFailure } else { Moment::Watching };
        // Never both: what Nomad makes and collects within one outage, no run can know.
        if self.collects && self.dice.chance(60) {
            Some((moment, vec![Event::Collect]))
        } else if may_have_outage && self.dice.chance(15) {
            Some((moment, vec![Event::Outage]))
        } else {
            None
        }
    }
}
