//! `init`: a first project file, from the jobspecs that are there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::file::FILE_NAME;
use crate::result::{Code, Ending, Failure, Finding, Outcome, Recorder};
use crate::{jobspec, words};

pub fn run(recorder: &Recorder) -> Result<Ending, Failure> {
    let mut jobs = BTreeMap::new();
    for path in jobspec::search(Path::new(".")).into_iter().map(path_clean::clean) {
        let left_out = match jobspec::glance(&path.to_string_lossy()) {
            Ok((name, _)) if jobs.contains_key(&name) => format!("another jobspec defines {name} too"),
            Ok((name, _)) => {
                jobs.insert(name, path);
                continue;
            }
            Err(problem) => problem.message,
        };
        recorder.note(Finding::warning(Code::LeftOut, format!("{} is left out: {left_out}", path.display())));
    }
    if jobs.is_empty() {
        return Err(Failure::usage("there is no jobspec under the working directory")
            .hint("run init at the top of the repository"));
    }
    let folder = std::env::current_dir().unwrap_or_default();
    let name = folder.file_name().map_or("project".into(), |name| name.to_string_lossy());
    let text = text(&name, &patterns(&jobs.values().cloned().collect()));
    File::create_new(FILE_NAME).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists => {
                Failure::usage(format!("{FILE_NAME} is there already, and is left as it is"))
            }
            _ => Failure::usage(format!("cannot write {FILE_NAME}: {error}")),
        }
    })?;
    let found = format!("{} ({})", words::count(jobs.len(), "job"), words::some_of(jobs.keys(), 10));
    Ok(Ending::new(Outcome::Passed, format!("wrote {FILE_NAME}, with {found}; next, run `nomad-gate plan`")))
}

/// A folder's files of one ending are one pattern if nothing else there matches it, so that new jobs join by themselves.
fn patterns(paths: &BTreeSet<PathBuf>) -> BTreeSet<String> {
    let spell = |path: &Path| Pattern::escape(&path.to_string_lossy().replace('\\', "/"));
    let of_path = |path: &PathBuf| {
        let name = path.file_name()?.to_str()?;
        let ending = [".nomad.hcl", ".nomad.json"]
            .into_iter()
            .find(|end| name.ends_with(end))
            .or(name.rfind('.').map(|dot| &name[dot..]))?;
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).map(|folder| spell(folder) + "/");
        let pattern = format!("{}*{}", folder.unwrap_or_default(), Pattern::escape(ending));
        glob::glob(&pattern)
            .ok()?
            .all(|found| found.is_ok_and(|found| paths.contains(&found)))
            .then_some(pattern)
    };
    paths.iter().map(|path| of_path(path).unwrap_or_else(|| spell(path))).collect()
}

fn text(name: &str, patterns: &BTreeSet<String>) -> String {
    let quote =
        |text: &str| serde_json::Value::from(text).to_string().replace("${", "$${").replace("%{", "%%{");
    let patterns: String = patterns.iter().map(|pattern| format!("  {},\n", quote(pattern))).collect();
    format!(
        r#"# What `nomad-gate plan` and `nomad-gate deploy` ship. A setting is the name of a flag.
project = {}

jobspecs = [
{patterns}]

# Choose one with --env. Its settings override those above.
# environment "production" {{
#   namespace = "prod"
#   var_files = ["production.hcl"]
# }}

# A job's own settings, and the jobs that have to pass before it.
# job "web" {{
#   needs  = ["migrate"]
#   verify = ["./smoke.sh"]
#   soak   = "2m"
# }}
"#,
        quote(name)
    )
}
