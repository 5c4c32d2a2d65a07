//! `rollback --from`: undoing the run that a result file describes.

use crate::helpers::{assert_live, registered_release, ship};
use crate::support::{Action, Gate, Job, Proxy, Scene};

/// Deploys the jobs together, and keeps the result as `run.json` in the first one's folder.
fn deploy(jobs: &[(&Scene, Job)], flags: &[&str]) -> Gate {
    let paths: Vec<String> = jobs.iter().map(|(scene, job)| scene.jobspec(job)).collect();
    let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
    jobs[0].0.gate(&["deploy", "--result", "run.json"]).args(&paths).args(flags)
}

fn undo(scene: &Scene) -> Gate {
    scene.gate(&["rollback", "--from", "run.json"])
}

#[test]
fn it_undoes_what_the_run_changed_in_reverse_order_and_only_once() {
    let [api, web, same, new, batch] = [(); 5].map(|()| Scene::shared());
    let jobs = |name: &str| {
        let changed = [&api, &web].map(|scene| (scene, scene.service().release(name)));
        [changed, [(&same, same.service()), (&batch, batch.batch().release(name))]].concat()
    };
    ship(&same, &same.service().release("older"));
    deploy(&jobs("a"), &["--parallel"]).run().exits(0);
    deploy(&[jobs("b"), vec![(&new, new.service())]].concat(), &[]).run().exits(0);
    web.scale(2);

    let proxy = Proxy::start(&api.api.address, |_| Action::Pass);
    let output = undo(&api).env("NOMAD_ADDR", &proxy.address).run().exits(0);
    output.says("would run old work again").says("first deploy").never_says(&same.id);
    assert_eq!(proxy.writes(), ["/v1/jobs".to_owned(), format!("/v1/job/{}/revert", api.id)]);
    assert_live(&api, "a", 1);
    assert_live(&web, "a", 2);
    assert_eq!((same.version(), new.version(), batch.version()), (1, 0, 1));

    let again = undo(&api).env("NOMAD_ADDR", &proxy.address).run().exits(0).finds("already-rolled-back");
    assert_eq!((proxy.writes().len(), &again.result["changed"]), (2, &false.into()));
}

#[test]
fn a_deploy_since_supersedes_it_before_any_write() {
    let (api, web) = (Scene::shared(), Scene::shared());
    for name in ["a", "b"] {
        deploy(&[&api, &web].map(|scene| (scene, scene.service().release(name))), &["--parallel"])
            .run()
            .exits(0);
    }
    api.register(&api.service().release("hotfix"));
    undo(&api).run().exits(4).says("someone has registered v2 since that run");
    assert_eq!((registered_release(&api), registered_release(&web)), ("hotfix".into(), "b".into()));

    // The same version numbers, in another life of the job.
    api.purge();
    for name in ["x", "y"] {
        api.register(&api.service().release(name));
    }
    undo(&api).run().exits(4).says("not in its history");
    assert_eq!((api.version(), web.version()), (1, 1));
}

#[test]
fn what_the_run_took_back_itself_is_only_judged() {
    let scene = Scene::shared();
    let script = format!("{}; exit 3", scene.until_file("die"));
    ship(&scene, &scene.service().script(&script).release("a"));
    deploy(&[(&scene, scene.service().crashing())], &["--rollback"]).run().exits(1);
    undo(&scene).run().exits(0).finds("already-rolled-back");
    scene.write("die", "");
    scene.until_running_no_more(2);
    undo(&scene).run().exits(1).finds("task-exited");
    assert_eq!(scene.version(), 2);
}

#[test]
fn a_run_that_changed_only_a_count_is_undone_too() {
    let scene = Scene::shared();
    for count in [1, 2] {
        deploy(&[(&scene, scene.service().release("a").count(count))], &[]).run().exits(0);
    }
    for _ in 0..2 {
        undo(&scene).run().exits(0);
        assert_eq!(scene.version(), 2);
    }
    assert_live(&scene, "a", 1);
}

#[test]
fn a_run_that_changed_nothing_has_nothing_to_undo() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("a"));
    for _ in 0..2 {
        deploy(&[(&scene, scene.service().release("b"))], &[]).run().exits(0);
    }
    undo(&scene).run().exits(5).says("changed no job");
    assert_live(&scene, "b", 1);
}
