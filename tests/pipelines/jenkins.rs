//! The Jenkinsfile's shell step, run as Jenkins runs one.

use crate::project::{GOOD, Project, ROOT, run};

#[test]
fn the_shell_step_deploys_and_writes_its_reports() {
    let project = Project::new();
    let stack = &project.platform.stack;
    let image = project.release(GOOD);
    let read = |file: &str| std::fs::read_to_string(format!("{ROOT}/ci-examples/{file}")).unwrap();
    let jenkinsfile = read("jenkins/Jenkinsfile");
    let mut step = project.command("sh");
    step.args(["-xec", jenkinsfile.split("'''").nth(1).unwrap()]).envs(stack.consul.environment());
    step.env("NOMAD_ADDR", &project.scene.api.address);
    step.env("NOMAD_TOKEN", stack.nomad.token(&read("access/deploy.policy.hcl")));
    step.env("IMAGE", stack.registry.name("shop")).env("GIT_COMMIT", project.shell("git rev-parse HEAD"));
    run(&mut step).exits(0);
    assert_eq!(project.image_of("web"), image);
    assert!(
        project.scene.has("shop/reports/nomad-gate.xml") && project.scene.has("shop/reports/nomad-gate.json")
    );
}
