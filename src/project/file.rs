//! The structure of the project file. Its settings are flags, which `cli/` knows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::jobspec::settings::{self, Block, Setting};
use crate::jobspec::{Location, Problem};
use crate::words;

pub const FILE_NAME: &str = "nomad-gate.hcl";
const OF_JOB: [&str; 2] = ["probe", "metric"];

pub struct ProjectFile {
    pub path: PathBuf,
    pub name: String,
    pub top: Layer,
    pub environments: BTreeMap<String, Layer>,
    /// The one that this run is for.
    pub environment: Option<String>,
}

/// The top of the file, or an environment.
pub struct Layer {
    pub at: Location,
    pub settings: Vec<Setting>,
    pub jobspecs: Option<Names>,
    pub exclude: Option<Names>,
    pub jobs: BTreeMap<String, JobBlock>,
}

pub struct JobBlock {
    pub at: Location,
    pub settings: Vec<Setting>,
    pub needs: Option<Names>,
    /// Its `probe` and `metric` blocks.
    pub blocks: Vec<Block>,
}

pub struct Names {
    pub at: Location,
    pub names: Vec<String>,
}

impl ProjectFile {
    pub fn read(path: &Path, environment: Option<&str>) -> Result<Self, Problem> {
        let mut root = settings::read(&path.to_string_lossy())?;
        let name = take(&mut root, "project");
        let mut environments = BTreeMap::new();
        for block in root.blocks.extract_if(.., |block| block.kind == "environment") {
            let name = label(&block, environments.keys())?;
            environments.insert(name, Layer::of(block, &["job"])?);
        }
        let top = Layer::of(root, &["environment", "job"])?;
        let name = match name {
            Some(Setting { value, at, .. }) => value
                .as_str()
                .filter(|name| !name.trim().is_empty())
                .map(String::from)
                .ok_or_else(|| Problem::on(&at, "project must be a name in quotes"))?,
            None => {
                let near =
                    top.settings.iter().find(|one| strsim::damerau_levenshtein(&one.key, "project") <= 2);
                return Err(Problem::on(
                    near.map_or(&top.at, |one| &one.at),
                    "the file does not name its project",
                )
                .hint("add `project = \"NAME\"`; Nomad keeps the project's record under that name"));
            }
        };
        let environment = choose(environment, &environments, &top.at)?;
        Ok(Self { path: path.into(), name, top, environments, environment })
    }

    /// Where its paths and commands start. Empty is the working directory.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Those of this run, the weaker first.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &Layer> + Clone {
        [&self.top].into_iter().chain(self.environment.as_ref().and_then(|name| self.environments.get(name)))
    }

    pub fn all_layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.top].into_iter().chain(self.environments.values())
    }

    /// The settings of the run, or of one of its jobs, from the weakest to the strongest.
    pub fn settings(&self, job: Option<&str>) -> Vec<&Setting> {
        let own = self.layers().filter_map(|layer| layer.jobs.get(job?)).flat_map(|block| &block.settings);
        self.layers().flat_map(|layer| &layer.settings).chain(own).collect()
    }

    /// A job's blocks of one kind. The environment's replace those with the same name, or likewise with none.
    pub fn blocks(&self, job: &str, kind: &str) -> Vec<&Block> {
        let mut all: Vec<&Block> = Vec::new();
        for own in self.layers().filter_map(|layer| layer.jobs.get(job)) {
            let own = own.blocks.iter().filter(|block| block.kind == kind);
            all.retain(|weaker| own.clone().all(|block| block.labels != weaker.labels));
            all.extend(own);
        }
        all
    }
}

impl Layer {
    fn of(mut block: Block, kinds: &[&str]) -> Result<Self, Problem> {
        let (jobspecs, exclude) = (names(&mut block, "jobspecs")?, names(&mut block, "exclude")?);
        let mut jobs = BTreeMap::new();
        for mut job in block.blocks {
            if job.kind != "job" {
                return Err(unknown_block(&job, kinds));
            }
            let (name, needs) = (label(&job, jobs.keys())?, names(&mut job, "needs")?);
            check_blocks(&job.blocks)?;
            jobs.insert(name, JobBlock { at: job.at, settings: job.settings, needs, blocks: job.blocks });
        }
        Ok(Self { at: block.at, settings: block.settings, jobspecs, exclude, jobs })
    }
}

/// A metric has a name, and a probe may have one.
fn check_blocks(blocks: &[Block]) -> Result<(), Problem> {
    for (position, block) in blocks.iter().enumerate() {
        if !OF_JOB.contains(&block.kind.as_str()) {
            return Err(unknown_block(block, &OF_JOB));
        }
        if let Some(inner) = block.blocks.first() {
            return Err(unknown_block(inner, &[]));
        }
        if block.kind == "metric" || !block.labels.is_empty() {
            label(
                block,
                blocks[..position]
                    .iter()
                    .filter(|other| other.kind == block.kind)
                    .flat_map(|other| &other.labels),
            )?;
        }
    }
    Ok(())
}

fn unknown_block(block: &Block, kinds: &[&str]) -> Problem {
    Problem::on(&block.at, format!("a `{}` block is not known here", block.kind))
        .suggest_nearest(&block.kind, kinds.iter().copied())
}

fn label<'a>(block: &Block, mut taken: impl Iterator<Item = &'a String>) -> Result<String, Problem> {
    match block.labels.as_slice() {
        [name] if taken.any(|other| other == name) => {
            Err(Problem::on(&block.at, format!("{} \"{name}\" is here twice", block.kind)))
        }
        [name] => Ok(name.clone()),
        _ => Err(Problem::on(
            &block.at,
            format!("this block takes one name, as in `{} \"NAME\" {{`", block.kind),
        )),
    }
}

fn take(block: &mut Block, key: &str) -> Option<Setting> {
    block.settings.extract_if(.., |setting| setting.key == key).next()
}

fn names(block: &mut Block, key: &str) -> Result<Option<Names>, Problem> {
    let Some(Setting { value, at, .. }) = take(block, key) else { return Ok(None) };
    match serde_json::from_value(value) {
        Ok(names) => Ok(Some(Names { at, names })),
        Err(_) => Err(Problem::on(&at, format!("{key} must be a list of texts, as in [\"a\", \"b\"]"))),
    }
}

/// With several, none is guessed.
fn choose(
    wanted: Option<&str>,
    known: &BTreeMap<String, Layer>,
    at: &Location,
) -> Result<Option<String>, Problem> {
    let all = words::some_of(known.keys(), 10);
    let at = known.values().map(|layer| &layer.at).min_by_key(|at| at.line).unwrap_or(at);
    match wanted {
        Some(name) if known.contains_key(name) => Ok(Some(name.to_owned())),
        Some(name) => Err(Problem::on(at, format!("the project has no environment \"{name}\""))
            .suggest_nearest(name, known.keys().map(String::as_str))),
        None if known.len() > 1 => {
            Err(Problem::on(at, format!("the project has several environments: {all}"))
                .hint("name one with --env"))
        }
        None => Ok(known.keys().next().cloned()),
    }
}
