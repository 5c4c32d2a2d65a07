//! A project's metrics, with the manual's own recipe.

use super::{open, site};
use crate::helpers::{assert_live, documented, live_ids};
use crate::support::{Action, Door, Gate, Prometheus, Proxy, Scene, eventually};

struct Shop {
    scene: Scene<'static>,
    prometheus: Prometheus,
}

impl Shop {
    fn open() -> Self {
        let scene = Scene::shared();
        let scrape = documented("metrics", "# ", "yaml");
        let prometheus =
            Prometheus::start(scene.api, &scene.id, &scrape[scrape.find("    relabel_configs:").unwrap()..]);
        open(&scene, &site(&scene, 0).release("a"), Door::shared());
        eventually("a scrape of both allocations", || {
            prometheus.series("up") == 2 && prometheus.series("http_requests_total") > 0
        });
        Self { scene, prometheus }
    }

    /// `edit` changes the manual's project file.
    fn deploy(&self, name: &str, fail_every: usize, edit: impl Fn(String) -> String) -> Gate {
        let Self { scene, prometheus } = self;
        let job = documented("metrics", "# ", "hcl").replace("\"api\"", &format!("{:?}", scene.id));
        scene.write(
            "nomad-gate.hcl",
            format!("project = {:?}\njobspecs = [\"*.nomad.hcl\"]\n{}", scene.id, edit(job)),
        );
        scene.jobspec(&site(scene, fail_every).release(name).update("canary", 1).update("max_parallel", 2));
        scene.gate(&["deploy", "--canary", "promote"]).env("PROMETHEUS_ADDR", &prometheus.api.address)
    }
}

fn impatient(text: String) -> String {
    text.replace("0.01", "0.01\ntimeout = \"20s\"")
}

#[test]
fn a_good_canary_is_promoted_and_one_with_errors_goes_back() {
    let shop = Shop::open();
    let _load = Door::shared().load(&shop.scene.id);
    let before = live_ids(&shop.scene);
    let output = shop.deploy("bad", 5, |text| text).run().exits(1).finds("metric-failed");
    output.says("and has to be at most 0.01; the old version has 0 over").never_says("promoted the");
    assert_eq!(live_ids(&shop.scene), before);

    let latency = "metric \"up\" {\nquery = \"min(up{instance=~\\\"$addresses\\\"})\"\nmin = 1\n}\n";
    let edit =
        |text: String| text.replace("0.01", "0.05").replacen("  metric ", &format!("{latency}metric "), 1);
    assert_eq!(shop.deploy("b", 0, edit).run().exits(0).check("metric"), "passed");
    assert_live(&shop.scene, "b", 2);

    // Neither a job that is unchanged nor a rollback asks it.
    shop.prometheus.kill();
    shop.deploy("b", 0, edit).run().exits(0);
    shop.scene.gate(&["rollback"]).run().exits(0);
    assert_live(&shop.scene, "a", 2);
}

#[test]
fn no_traffic_and_wrong_labels_are_told_apart_and_promote_nothing() {
    let shop = Shop::open();
    let output =
        shop.deploy("b", 0, impatient).run().exits(6).finds("metric-missing").says("after 20s: no traffic");
    let canary = shop.scene.live().into_iter().find(|one| one["JobVersion"] == 1).unwrap();
    output.says(&format!("alloc=~\"{}\"", canary["ID"].as_str().unwrap()));

    // A retry still has the gate before it.
    let misspelt = |text| impatient(text).replace("alloc=~", "allocation=~").replace("20s", "3s");
    shop.deploy("b", 0, misspelt).run().exits(6).says("wrong labels").says("one has {");
    assert_eq!(shop.scene.running(0), 2);
    shop.deploy("b", 0, misspelt).args(&["--metrics=false"]).run().exits(0);
    assert_live(&shop.scene, "b", 2);
}

#[test]
fn a_query_that_cannot_work_is_refused_on_its_line_before_any_write() {
    let shop = Shop::open();
    for (from, to, said) in [
        ("sum(increase(http", "sum((increase(http", "parse error"),
        ("$window", "$windw", "did you mean `window`"),
        ("query = \"", "query = \"up or ", "2 series where one is needed: {"),
        ("max ", "maximum ", "did you mean `max`"),
    ] {
        let output = shop.deploy("b", 0, |text| text.replacen(from, to, 1)).run().exits(5).says(said);
        let line = shop.scene.read("nomad-gate.hcl").lines().position(|line| line.contains(to)).unwrap() + 1;
        assert_eq!(output.finding("invalid-usage")["line"], line, "{output}");
    }
    shop.deploy("b", 0, |text| text).without("PROMETHEUS_ADDR").run().exits(5).says("PROMETHEUS_ADDR");
    assert_eq!(shop.scene.version(), 0);
}

#[test]
fn a_prometheus_that_goes_away_is_never_a_pass_and_its_login_is_never_shown() {
    let shop = Shop::open();
    let front =
        Proxy::start(&shop.prometheus.api.address, |request| match request.target.strip_prefix("/prom") {
            Some(rest) if request.header("authorization") == Some("Bearer prom-secret") => {
                Action::PassAs(rest.into())
            }
            _ => Action::Reply(401, request.head.clone()),
        });
    let deploy = |address: String| {
        shop.deploy("b", 0, |text| text).env("PROMETHEUS_ADDR", address).args(&["--retry-for", "3s", "-v"])
    };
    deploy(front.address.replace("//", "//ci:url-secret@"))
        .run()
        .exits(6)
        .finds("access-denied")
        .never_says("url-secret");
    assert_eq!(shop.scene.version(), 0);

    let deploy = deploy(format!("{}/prom/", front.address)).env("PROMETHEUS_TOKEN", "prom-secret");
    let running = deploy.spawn().until_it_says("waiting for the metric");
    shop.prometheus.kill();
    running.finish().exits(6).says("cannot reach Prometheus").never_says("prom-secret");
    assert_eq!(shop.scene.running(0), 2);
}
