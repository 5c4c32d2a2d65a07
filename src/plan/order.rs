//! The order of a run's jobs. Each has the positions of the jobs that it needs, all lower than its own.

use std::collections::BTreeSet;

pub type Needs = Vec<Vec<usize>>;

/// The `first` jobs go in turn. The rest follow them, together or in turn.
pub fn fill(jobs: usize, first: usize, is_parallel: bool) -> Needs {
    let before = |position: usize| if is_parallel { position.min(first) } else { position };
    (0..jobs).map(|position| before(position).checked_sub(1).into_iter().collect()).collect()
}

/// For each job, all that go before it, however indirectly.
pub fn ancestors(needs: &[Vec<usize>]) -> Vec<BTreeSet<usize>> {
    let mut all: Vec<BTreeSet<usize>> = Vec::new();
    for direct in needs {
        let inherited = direct.iter().filter_map(|need| all.get(*need)).flatten();
        let own = direct.iter().chain(inherited).copied().collect();
        all.push(own);
    }
    all
}

/// Each job's needs, less those that its other needs imply.
pub fn direct(ancestors: &[Vec<usize>]) -> Needs {
    let of_job = |own: &Vec<usize>| {
        let implied: BTreeSet<usize> = own.iter().flat_map(|need| &ancestors[*need]).copied().collect();
        own.iter().copied().filter(|need| !implied.contains(need)).collect()
    };
    ancestors.iter().map(of_job).collect()
}

/// The order in which to undo some of the jobs. `undone` has their positions, from the last to the first,
/// and the answer's positions are those in `undone`.
pub fn reversed(needs: &[Vec<usize>], undone: &[usize]) -> Needs {
    let ancestors = ancestors(needs);
    let came_after =
        |job: &usize| (0..undone.len()).filter(|other| ancestors[undone[*other]].contains(job)).collect();
    undone.iter().map(came_after).collect()
}

/// What each job has to wait for. Looking at a job disturbs no other, so one that does not act waits only
/// for those that do.
pub fn waits(needs: &[Vec<usize>], acts: &[bool]) -> Needs {
    let each = ancestors(needs).into_iter().zip(acts);
    each.map(|(before, own)| before.into_iter().filter(|other| *own || acts[*other]).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_three_ways_to_fill_in_needs() {
        for (first, is_parallel, needs) in [
            (0, false, vec![vec![], vec![0], vec![1], vec![2]]),
            (0, true, vec![vec![], vec![], vec![], vec![]]),
            (2, true, vec![vec![], vec![0], vec![1], vec![1]]),
            (2, false, vec![vec![], vec![0], vec![1], vec![2]]),
        ] {
            assert_eq!(fill(4, first, is_parallel), needs, "{first} first, parallel: {is_parallel}");
        }
    }

    #[test]
    fn jobs_that_went_out_together_go_back_together() {
        assert_eq!(reversed(&fill(3, 1, true), &[2, 1, 0]), [vec![], vec![], vec![0, 1]]);
        assert_eq!(reversed(&fill(3, 0, false), &[2, 0]), [vec![], vec![0]], "through a job that stays");
    }

    #[test]
    fn jobs_that_only_look_wait_only_for_those_that_act() {
        let in_turn = fill(4, 0, false);
        assert_eq!(waits(&in_turn, &[false; 4]), fill(4, 0, true));
        assert_eq!(waits(&in_turn, &[false, true, false, false]), [vec![], vec![0], vec![1], vec![1]]);
        assert_eq!(waits(&in_turn, &[false, false, true, true]), [vec![], vec![], vec![0, 1], vec![0, 1, 2]]);
    }
}
