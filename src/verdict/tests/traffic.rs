use crate::verdict::traffic::{Answer, Calm, Flow, Sample, Traffic};

/// Ten requests a second. Each part is its seconds, a status, and that every nth request gets it.
pub fn samples(parts: &[(usize, u16, usize)]) -> Vec<Sample> {
    let answers = parts.iter().flat_map(|&(seconds, status, nth)| {
        (0..seconds * 10).map(move |n| match status {
            _ if status == 200 || n % nth != 0 => Answer::Served,
            0 => Answer::Unreachable,
            _ => Answer::Status(status),
        })
    });
    answers.zip(0_u16..).map(|(answer, n)| Sample { at: f32::from(n) / 10.0, answer }).collect()
}

fn traffic(samples: &[Sample]) -> Traffic<'_> {
    Traffic { samples, before: &samples[..30], settle: 20.0, max_loss: 0.01 }
}

/// The first three seconds are from before the run, and the calm begins at ten. Gives the first ruling, and its second.
fn ruling(parts: &[(usize, u16, usize)], follows_stop: bool) -> String {
    let all = samples(parts);
    let flows = (10..all.len() / 10)
        .map(|second| (second, traffic(&all[..=second * 10]).flow(Calm { since: 10.0, follows_stop })));
    match flows.into_iter().find(|(_, flow)| *flow != Flow::Settling) {
        Some((second, Flow::Failing { answer, .. })) => format!("{answer} goes on at {second}"),
        Some((second, flow)) => format!("{flow:?} at {second}"),
        None => "settling".into(),
    }
}

const OK: (usize, u16, usize) = (10, 200, 1);
const REST: (usize, u16, usize) = (60, 200, 1);

#[test]
fn only_errors_that_outlast_the_changeover_are_the_versions() {
    for (parts, follows_stop, expected) in [
        (&[OK, REST][..], true, "Served at 30"),
        // A proxy that polls every 15 seconds, and one that takes 30.
        (&[OK, (15, 502, 3), REST], true, "Served at 30"),
        (&[OK, (30, 502, 3), REST], true, "Served at 45"),
        (&[OK, (60, 502, 1)], true, "502 goes on at 45"),
        (&[OK, (60, 500, 5)], true, "500 goes on at 15"),
        // A canary stops nothing.
        (&[OK, (60, 404, 1)], false, "404 goes on at 15"),
        (&[OK, (14, 200, 1), (60, 500, 15)], false, "500 goes on at 30"),
        (&[OK, (2, 500, 1), REST], false, "Served at 30"),
        (&[OK, (60, 0, 1)], false, "no connection goes on at 15"),
    ] {
        assert_eq!(ruling(parts, follows_stop), expected, "{parts:?}");
    }
}

#[test]
fn what_failed_before_the_run_is_not_blamed_on_it() {
    for (parts, expected) in [
        (&[(20, 404, 1), REST][..], "Served at 30"),
        (&[(70, 404, 1)], "Down(Status(404)) at 30"),
        (&[(10, 0, 1), (60, 404, 1)], "Down(Status(404)) at 30"),
        (&[(70, 500, 5)], "Served at 30"),
        (&[(10, 500, 5), (60, 500, 1)], "500 goes on at 15"),
        (&[(10, 404, 1), (60, 500, 5)], "500 goes on at 16"),
    ] {
        assert_eq!(ruling(parts, false), expected, "{parts:?}");
    }
}

#[test]
fn a_changeover_may_lose_one_in_a_hundred_unless_it_mends_an_outage() {
    for (parts, is_too_many, gap) in [
        (&[OK, (1, 502, 2), REST][..], false, 0.1),
        (&[OK, (2, 502, 1), REST], true, 2.0),
        (&[(10, 500, 1), (9, 502, 1), REST], false, 19.0),
        (&[(10, 500, 5), (9, 502, 1), REST], true, 9.0),
    ] {
        let all = samples(parts);
        assert_eq!(traffic(&all).has_lost_too_many(|_| true), is_too_many, "{parts:?}");
        assert!((traffic(&all).longest_gap() - gap).abs() < 0.01, "{parts:?}");
    }
}
