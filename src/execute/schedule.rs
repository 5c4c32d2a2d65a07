//! Running each job of a run as soon as those that it waits for have ended.

use std::sync::OnceLock;

use crate::parallel;
use crate::result::Outcome;

/// `waits` has, for each job, the positions of those that it waits for, all lower than its own. A job is
/// skipped if one of them has not passed, unless the run `keeps_going`.
pub fn run<T: Send>(
    jobs: &mut [T],
    waits: &[Vec<usize>],
    keeps_going: bool,
    work: impl Fn(usize, &mut T) -> Outcome + Sync,
) {
    let ended: Vec<OnceLock<Outcome>> = jobs.iter().map(|_| OnceLock::new()).collect();
    parallel::map_all(jobs.iter_mut().zip(waits).enumerate(), |(position, (job, waits))| {
        let may_start = waits.iter().all(|other| ended[*other].wait().is_pass() || keeps_going);
        ended[position].get_or_init(|| if may_start { work(position, job) } else { Outcome::Skipped });
    });
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, Mutex};

    use super::*;

    /// A job in capitals fails.
    fn started(jobs: &str, waits: &[Vec<usize>], keeps_going: bool) -> String {
        let started = Mutex::new(String::new());
        run(&mut Vec::from_iter(jobs.chars()), waits, keeps_going, |_, job| {
            started.lock().unwrap().push(*job);
            if job.is_uppercase() { Outcome::Failed } else { Outcome::Passed }
        });
        started.into_inner().unwrap()
    }

    #[test]
    fn a_job_starts_only_after_those_that_it_needs_have_passed() {
        let in_turn = [vec![], vec![0], vec![1], vec![2]];
        let fork = [vec![], vec![0], vec![1], vec![0]];
        for (jobs, waits, keeps_going, expected) in [
            ("abcd", &in_turn, false, &["abcd"][..]),
            ("aBcd", &in_turn, false, &["aB"]),
            ("aBcd", &in_turn, true, &["aBcd"]),
            ("Abcd", &fork, false, &["A"]),
            ("aBcd", &fork, false, &["aBd", "adB"]),
        ] {
            let started = started(jobs, waits, keeps_going);
            assert!(expected.contains(&started.as_str()), "{jobs}: {started}");
        }
    }

    #[test]
    fn jobs_that_do_not_need_each_other_run_together() {
        let both = Barrier::new(2);
        let mut leads = [false; 2];
        run(&mut leads, &[vec![], vec![]], false, |_, leads| {
            *leads = both.wait().is_leader();
            Outcome::Passed
        });
        assert_ne!(leads[0], leads[1]);
    }
}
