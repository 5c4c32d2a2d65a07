//! A release of three jobs is killed at each stage, and another runner goes on with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::helpers::{Folder, registered_release};
use crate::support::{Action, Proxy, Scene, eventually};

#[derive(Clone, Copy)]
enum Stage {
    BeforeSecondRegister,
    AfterSecondRegister,
    Says(&'static str),
}

fn killed_at(stage: Stage, then: impl Fn(&Folder, &dyn Fn() -> String)) {
    let (folder, jobs) = (Folder::new(), [(); 3].map(|()| Scene::shared()));
    let put = |release| {
        for (name, scene) in ["a", "b", "c"].iter().zip(&jobs) {
            folder.put(name, &scene.service().release(release));
        }
    };
    put("old");
    folder.deploy(&["--parallel"]).run().exits(0);
    put("new");
    let (is_there, second) = (Arc::new(AtomicBool::new(false)), jobs[1].id.clone());
    let proxy = Proxy::start(&folder.home.api.address, {
        let is_there = is_there.clone();
        move |request| {
            let is_second = request.is_register() && String::from_utf8_lossy(&request.body).contains(&second);
            match stage {
                Stage::Says(_) => Action::Pass,
                _ if is_there.load(Ordering::SeqCst) => Action::Hang,
                _ if !is_second => Action::Pass,
                _ => {
                    is_there.store(true, Ordering::SeqCst);
                    if matches!(stage, Stage::BeforeSecondRegister) {
                        Action::Hang
                    } else {
                        Action::LoseReply(None)
                    }
                }
            }
        }
    });
    let flags = ["--rollback", "--verify-job", &jobs[2].id, "--verify", "echo smoke; sleep 3"];
    let running = folder.deploy(&flags).env("NOMAD_ADDR", &proxy.address).spawn();
    eventually("the stage", || match stage {
        Stage::Says(words) => running.has_said(&words.replace('@', &jobs[1].id)),
        Stage::BeforeSecondRegister => is_there.load(Ordering::SeqCst),
        Stage::AfterSecondRegister => jobs[1].version() == 1,
    });
    running.kill();
    then(&folder, &|| jobs.each_ref().map(registered_release).join(" "));
}

fn is_resumed(stage: Stage) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            killed_at(stage, |folder, live| {
                folder
                    .gate(&["deploy", "jobs", "--result", "retry.json"])
                    .run()
                    .exits(0)
                    .says("3 changed")
                    .never_says(" v2");
                folder.gate(&["rollback", "--from", "retry.json"]).run().exits(0);
                assert_eq!(live(), "old old old");
            });
        });
        killed_at(stage, |folder, live| {
            folder.deploy(&["--rollback", "--verify", "false"]).run().exits(1);
            assert_eq!(live(), "old old old");
        });
    });
}

#[test]
fn before_a_register_is_sent() {
    is_resumed(Stage::BeforeSecondRegister);
}

#[test]
fn before_a_register_is_answered() {
    is_resumed(Stage::AfterSecondRegister);
}

#[test]
fn during_a_rollout() {
    is_resumed(Stage::Says("@ v1: registered"));
}

#[test]
fn in_the_last_gate() {
    is_resumed(Stage::Says("| smoke"));
}

#[test]
fn a_release_that_passed_is_not_undone_by_a_later_red_run() {
    killed_at(Stage::Says("| smoke"), |folder, live| {
        folder.deploy(&[]).run().exits(0);
        folder.deploy(&["--rollback", "--verify", "false"]).run().exits(1);
        assert_eq!(live(), "new new new");
    });
}
