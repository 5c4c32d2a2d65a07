//! A service passes when its deployment, if it has one, has succeeded, and each group has its
//! count healthy now.

use super::{Judgement, VersionView, rollout};

pub fn judge(view: &VersionView) -> Judgement {
    rollout::judge(view, |group| group.count, None)
}
