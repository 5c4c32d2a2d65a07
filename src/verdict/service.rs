//! A service passes when its deployment, if it has one, has succeeded, and each group has its
//! count healthy now.

use super::{Judgement, Scene, rollout};

pub fn judge(scene: &Scene) -> Judgement {
    rollout::judge(scene, |group| group.count, None)
}
