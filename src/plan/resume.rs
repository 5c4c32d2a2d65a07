//! Going on with a release that an earlier run left open. Its jobs are this run's only if all of them can be.

use std::collections::BTreeSet;

use super::job::{PlannedJob, WayBack};
use crate::cluster::Cluster;
use crate::record::{Entry, JobRecord, State};
use crate::result::JobKey;

/// The planner has given each job with an open entry the way back of a job that this run had changed.
pub fn settle(jobs: &mut [PlannedJob], records: &[Option<JobRecord>], cluster: &Cluster) {
    let releases: BTreeSet<String> =
        jobs.iter().filter_map(open_entry).map(|entry| entry.origin.release.clone()).collect();
    for release in releases {
        let is_whole = is_whole(&release, jobs, records, cluster);
        for job in
            jobs.iter_mut().filter(|job| open_entry(job).is_some_and(|entry| entry.origin.release == release))
        {
            let is_retried = job.submission().is_some_and(|submission| submission.registers());
            let Some(record) = job.record.as_mut().filter(|_| !is_retried) else { continue };
            record.resumes = is_whole;
            if is_whole {
                record.takes_over = true;
                job.way_back.was_failing = false;
            } else if !record.takes_over {
                job.way_back = WayBack { to: None, ..job.way_back.clone() };
            }
        }
    }
}

fn open_entry(job: &PlannedJob) -> Option<&Entry> {
    job.submission()?;
    job.record.as_ref()?.earlier.as_ref().filter(|entry| entry.state == State::Open)
}

fn is_whole(release: &str, jobs: &[PlannedJob], records: &[Option<JobRecord>], cluster: &Cluster) -> bool {
    let is_of_release = |entry: &&Entry| entry.origin.release == release;
    let is_accounted_for = |(job, record): (&PlannedJob, &Option<JobRecord>)| {
        let Some(written) = record.iter().flat_map(|record| &record.releases).find(is_of_release) else {
            return record.is_some();
        };
        let index = job.submission().map(|submission| submission.current_index());
        let never_landed = written.sent.as_ref().is_some_and(|sent| Some(sent.after_index) == index);
        never_landed || open_entry(job).is_some_and(|entry| entry.id == written.id)
    };
    let Some((reader, entry)) =
        jobs.iter().find_map(|job| Some((job, open_entry(job).filter(is_of_release)?)))
    else {
        return false;
    };
    let here: Vec<_> = jobs.iter().map(|job| cluster.whole_key(&job.key)).collect();
    let was_left_alone = |key: &JobKey| {
        let record = cluster.records.read(&key.id, &cluster.for_job(key).nomad, &reader.recorder);
        record.is_some_and(|record| !record.releases.iter().any(|entry| is_of_release(&entry)))
    };
    jobs.iter().zip(records).all(is_accounted_for)
        && entry.jobs.iter().filter(|key| !here.contains(key)).all(was_left_alone)
}
