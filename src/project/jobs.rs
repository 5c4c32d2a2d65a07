//! The jobs that a project's patterns find, in an order in which each follows those that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use glob::{MatchOptions, Pattern};

use super::file::{Layer, Names, ProjectFile};
use crate::jobspec::{self, Location, Problem};

pub struct Jobs {
    /// Those of this run's environment.
    pub jobs: Vec<ProjectJob>,
    /// The variables that any of the project's jobspecs declares.
    pub variables: BTreeSet<String>,
}

#[derive(Clone)]
pub struct ProjectJob {
    pub name: String,
    pub path: String,
    /// Also through jobs that the environment leaves out.
    pub needs: BTreeSet<String>,
}

impl Jobs {
    pub fn find(file: &ProjectFile) -> Result<Self, Problem> {
        let mut glanced = BTreeMap::new();
        let mut variables = BTreeSet::new();
        let mut of_layer = |layer: &Layer| {
            let mut found: Vec<(String, String)> = Vec::new();
            for path in layer
                .jobspecs
                .as_ref()
                .or(file.top.jobspecs.as_ref())
                .map_or(Ok(Vec::new()), |patterns| paths(patterns, file))?
            {
                if !glanced.contains_key(&path) {
                    let (name, declared) = jobspec::glance(&path)?;
                    variables.extend(declared);
                    glanced.insert(path.clone(), name);
                }
                found.push((glanced[&path].clone(), path));
            }
            Ok::<_, Problem>(found)
        };
        let mut names = BTreeSet::new();
        for layer in file.all_layers() {
            names.extend(of_layer(layer)?.into_iter().map(|(name, _)| name));
        }
        let own = file.layers().next_back().unwrap_or(&file.top);
        let found = of_layer(own)?;
        if found.is_empty() {
            return Err(Problem::on(&own.at, "the project has no jobspecs")
                .hint("add `jobspecs = [\"jobs/*.nomad.hcl\"]`"));
        }
        require_known_names(file, &names)?;
        let excluded: BTreeSet<&String> =
            file.layers().flat_map(|layer| &layer.exclude).flat_map(|list| &list.names).collect();
        let mut order = Order { file, done: Vec::new(), needs: BTreeMap::new() };
        let mut paths = BTreeMap::new();
        for (name, path) in found.iter().filter(|(name, _)| !excluded.contains(name)) {
            if let Some(other) = paths.insert(name.as_str(), path) {
                return Err(Problem::on(
                    &Location { file: path.clone(), line: 1 },
                    format!("{other} defines the job \"{name}\" too"),
                ));
            }
            order.visit(name, &mut Vec::new())?;
        }
        let job = |name: &&str| {
            let needs = order.needs[name]
                .iter()
                .filter(|need| paths.contains_key(**need))
                .map(|need| (*need).to_owned())
                .collect();
            Some(ProjectJob { name: (*name).to_owned(), path: (*paths.get(name)?).clone(), needs })
        };
        let jobs: Vec<ProjectJob> = order.done.iter().filter_map(job).collect();
        if jobs.is_empty() {
            return Err(Problem::on(&own.at, "every job is excluded here"));
        }
        Ok(Self { jobs, variables })
    }
}

fn paths(patterns: &Names, file: &ProjectFile) -> Result<Vec<String>, Problem> {
    // As a shell's `*` does, this leaves out hidden files, such as an editor's lock.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let folder = PathBuf::from(Pattern::escape(&file.folder().to_string_lossy()));
    let mut all = BTreeSet::new();
    for pattern in &patterns.names {
        let refuse = |why: String| Problem::on(&patterns.at, format!("the pattern \"{pattern}\" {why}"));
        let matches = glob::glob_with(&folder.join(pattern).to_string_lossy(), options)
            .map_err(|error| refuse(format!("is malformed: {}", error.msg)))?;
        let mut found = matches
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| refuse(format!("cannot be followed: {error}")))?;
        found.retain(|path| !path.is_dir() && path_clean::clean(path) != path_clean::clean(&file.path));
        if found.is_empty() {
            return Err(refuse("matches no file".into())
                .hint("a pattern starts at the project file's folder, and `**` reaches subfolders"));
        }
        all.extend(found.iter().map(|path| path_clean::clean(path).to_string_lossy().into_owned()));
    }
    Ok(all.into_iter().collect())
}

/// In every environment, so that a mistake shows in the pull request and not on the day of a release.
fn require_known_names(file: &ProjectFile, known: &BTreeSet<String>) -> Result<(), Problem> {
    for layer in file.all_layers() {
        let lists = layer.exclude.iter().chain(layer.jobs.values().flat_map(|job| &job.needs));
        let listed = lists.flat_map(|list| list.names.iter().map(|name| (name, &list.at)));
        let mut used = layer.jobs.iter().map(|(name, job)| (name, &job.at)).chain(listed);
        if let Some((name, at)) = used.find(|(name, _)| !known.contains(*name)) {
            return Err(Problem::on(at, format!("no jobspec of the project defines a job \"{name}\""))
                .suggest_nearest(name, known.iter().map(String::as_str)));
        }
    }
    Ok(())
}

struct Order<'a> {
    file: &'a ProjectFile,
    done: Vec<&'a str>,
    /// For each that is done, all that it needs, however indirectly.
    needs: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Order<'a> {
    /// `path` has the jobs that are waiting for this one.
    fn visit(&mut self, name: &'a str, path: &mut Vec<&'a str>) -> Result<(), Problem> {
        if self.needs.contains_key(name) {
            return Ok(());
        }
        path.push(name);
        let mut all = BTreeSet::new();
        if let Some(list) = self.file.layers().rev().find_map(|layer| layer.jobs.get(name)?.needs.as_ref()) {
            for need in &list.names {
                if let Some(start) = path.iter().position(|other| other == need) {
                    return Err(Problem::on(
                        &list.at,
                        format!(
                            "these jobs need each other, in a cycle: {} → {need}",
                            path[start..].join(" → ")
                        ),
                    ));
                }
                self.visit(need, path)?;
                all.extend(self.needs[need.as_str()].iter().copied().chain([need.as_str()]));
            }
        }
        path.pop();
        self.needs.insert(name, all);
        self.done.push(name);
        Ok(())
    }
}
