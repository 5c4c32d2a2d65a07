//! A probe's own outcome, at the end of the run. It takes no job back.

use super::Purpose;
use crate::result::{Code, Ending, Failure, Finding, Outcome, ProbeFacts, Recorder, Status, Step};
use crate::verdict::traffic::{self, Answer, Flow, Traffic};
use crate::words;

const BURSTS_SHOWN: usize = 6;

pub fn count(traffic: Traffic) -> String {
    words::requests_lost(traffic::lost(traffic.samples), traffic.samples.len())
}

/// `None` while it is too soon to say.
pub fn of(
    flow: Flow,
    traffic: Traffic,
    obstacle: Option<&str>,
    purpose: Purpose,
) -> Option<Result<Ending, Failure>> {
    let count = count(traffic);
    let unknown = |message: String| Failure::new(Outcome::Unknown, Code::NotServed, message);
    let is_blamed = |answer: Answer| purpose != Purpose::Rollback || answer.is_of_proxy();
    Some(match flow {
        Flow::Settling => return None,
        Flow::Down(Answer::Unreachable) | Flow::Failing { answer: Answer::Unreachable, .. } => {
            Err(unknown(format!("the runner cannot reach it: {}", obstacle.unwrap_or_default())))
        }
        Flow::Down(answer) if traffic.first_served().is_none() => {
            Err(unknown(format!("it was never served: {count}, as {answer}"))
                .hint("check the URL, and the Host that its router expects"))
        }
        Flow::Down(answer) => {
            Err(unknown(format!("it still gets {answer}, as it did before the run: {count}")))
        }
        Flow::Failing { answer, lost, sent } => {
            Err(Failure::new(Outcome::Failed, Code::ProbeFailed, words::errors_go_on(answer, lost, sent)))
        }
        Flow::Served if traffic.has_lost_too_many(is_blamed) => {
            let message = format!("{count}, and --max-loss is {}%", words::number(traffic.max_loss * 100.0));
            Err(Failure::new(Outcome::Failed, Code::RequestsLost, message)
                .hint("no job is taken back for this, since that would lose more"))
        }
        Flow::Served => Ok(Ending::new(Outcome::Passed, "")),
    })
}

pub fn conclude(ending: Result<Ending, Failure>, facts: &ProbeFacts, recorder: &Recorder) {
    let mut largest = Vec::from_iter(&facts.bursts);
    largest.sort_by_key(|burst| std::cmp::Reverse(burst.lost));
    largest.truncate(BURSTS_SHOWN);
    largest.sort_by(|one, other| one.after_seconds.total_cmp(&other.after_seconds));
    let mut bursts = largest.into_iter().map(|burst| burst.message.clone());
    let ending = match ending {
        Err(mut failure) => {
            failure.findings = failure
                .findings
                .into_iter()
                .map(|cause| cause.quoting("lost", bursts.by_ref().collect()))
                .collect();
            Err(failure)
        }
        Ok(mut ending) => {
            bursts.for_each(|burst| recorder.note(Finding::notice(Code::RequestsLost, burst)));
            match ending.outcome {
                Outcome::Passed => {
                    ending.reason = words::requests_lost(facts.lost, facts.sent);
                    recorder.check(Step::Probe.is(Status::Passed(ending.reason.clone())));
                }
                Outcome::Skipped => recorder.check(Step::Probe.is(Status::Skipped(ending.reason.clone()))),
                _ => {}
            }
            Ok(ending)
        }
    };
    recorder.end(ending);
}
