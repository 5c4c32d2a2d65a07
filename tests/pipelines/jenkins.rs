//! The Jenkinsfile's shell steps, run as Jenkins runs one.

use crate::project::{GOOD, Project, ROOT, run};

#[test]
fn the_shell_steps_plan_release_and_roll_back() {
    let project = Project::new();
    let stack = &project.platform.stack;
    let read = |file: &str| std::fs::read_to_string(format!("{ROOT}/ci-examples/{file}")).unwrap();
    let jenkinsfile = read("jenkins/Jenkinsfile");
    let steps =
        Vec::from_iter(jenkinsfile.split("sh '").skip(1).map(|rest| rest.split('\'').next().unwrap()));
    let step = |position: usize, policy: &str| {
        let mut step = project.command("sh");
        step.args(["-xec", steps[position]]).envs(stack.consul.environment());
        step.env("NOMAD_ADDR", &project.scene.api.address);
        step.env("NOMAD_TOKEN", stack.nomad.token(&read(&format!("access/{policy}.policy.hcl"))));
        step.env(
            "NOMAD_VAR_image",
            stack.registry.name(&format!("shop:{}", project.shell("git rev-parse HEAD"))),
        );
        run(&mut step).exits(0);
        std::fs::remove_file(project.scene.path("shop/nomad-gate.xml")).unwrap();
    };
    let first = project.establish();
    let second = project.release(GOOD);
    for (position, policy, image) in [(0, "plan", &first), (1, "deploy", &second), (2, "deploy", &first)] {
        step(position, policy);
        assert_eq!(project.image_of("web"), *image);
    }
}
