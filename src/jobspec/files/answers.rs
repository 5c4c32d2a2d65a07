//! The answers to the filesystem calls that the forecast has come upon, and why some have none.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use unicode_normalization::UnicodeNormalization;

use super::function::{Failure, Function};
use super::{glob, paths};
use crate::jobspec::problem::Problem;
use crate::jobspec::source::{Source, read_up_to, working_directory_hint};
use crate::jobspec::value::Value;

const NO_SUCH_FILE: &str = "no such file";
const MAX_TOTAL_BYTES: u64 = 64 << 20;
const MAX_DIRECTORY_ENTRIES: usize = 1_000_000;

/// Why a call has no answer.
#[derive(Clone)]
pub struct Miss {
    message: String,
    hint: Option<String>,
    pub weight: Weight,
}

impl Miss {
    fn of_call(
        (function, paths): &(Function, Vec<String>),
        reason: &str,
        weight: Weight,
        folder: &Path,
    ) -> Self {
        let message =
            format!("{function}(\"{}\"): {reason}", paths.join("\", \"")).replace(['\n', '\r'], " ");
        let is_relative = paths.iter().all(|path| Path::new(path).is_relative() && !path.starts_with('~'));
        let start = || match folder.as_os_str().is_empty() {
            true => working_directory_hint(),
            false => format!("relative paths start at the project file's folder, {}", folder.display()),
        };
        let hint = || start() + ", and not at the jobspec";
        Self { message, hint: (reason == NO_SUCH_FILE && is_relative).then(hint), weight }
    }

    pub fn problem(self, source: &Source, at: usize) -> Problem {
        Problem { hint: self.hint, ..source.problem(at, self.message) }
    }
}

/// Short of `Fatal`, it is the server that finds out whether the answer was needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    CallFailed,
    PathUnknown,
    Fatal,
}

/// By default it answers nothing.
#[derive(Default)]
pub struct Files {
    pub(super) answers: BTreeMap<(Function, Vec<String>), Result<Value, String>>,
    /// By the offset of the call.
    pub misses: HashMap<usize, Miss>,
    /// Where relative paths start. Empty is the working directory.
    pub folder: PathBuf,
    bytes_left: u64,
    entries_left: usize,
    is_available: bool,
}

impl Files {
    pub fn on_disk() -> Self {
        Self {
            is_available: true,
            bytes_left: MAX_TOTAL_BYTES,
            entries_left: MAX_DIRECTORY_ENTRIES,
            ..Self::default()
        }
    }

    /// Of the files that `file()` has read.
    pub fn texts(&self) -> Vec<String> {
        let read = self.answers.iter().filter(|((function, _), _)| *function == Function::File);
        read.filter_map(|(_, answer)| Some(answer.as_ref().ok()?.text()?.to_string())).collect()
    }

    /// Keeps the answers so far, and gives no new ones.
    pub fn close(&mut self) {
        self.is_available = false;
    }

    pub fn answer(
        &mut self,
        at: usize,
        function: Function,
        arguments: &[Value],
        is_certain: bool,
        obstacle: Option<&str>,
    ) -> Value {
        let at_least = |weight| if is_certain { Weight::Fatal } else { weight };
        // Every string in Nomad's HCL is in Unicode's composed form, paths included.
        let texts = arguments.iter().map(|argument| Some(argument.text()?.nfc().collect()));
        let Some(texts) = texts.collect::<Option<Vec<String>>>() else {
            if arguments.contains(&Value::Failed) || !arguments.contains(&Value::Unknown) {
                return Value::Failed;
            }
            let cause = obstacle
                .map(|other| format!(": it seems to depend on {other}(), which only Nomad evaluates"));
            let message =
                format!("cannot work out the path given to {function}(){}", cause.unwrap_or_default());
            let hint = "write the path more simply, or pass it in as a variable".to_owned();
            self.miss(at, Miss { message, hint: Some(hint), weight: at_least(Weight::PathUnknown) });
            return Value::Unknown;
        };
        let key = (function, texts);
        let answer = match self.answers.get(&key) {
            Some(answer) => answer.clone(),
            None if !self.is_available => return Value::Unknown,
            None => match self.run(function, &key.1) {
                Ok(value) => Ok(value),
                Err(Failure::InNomadToo(error)) => Err(format!("{error:#}")),
                Err(Failure::Unsupported(reason)) => {
                    self.miss(at, Miss::of_call(&key, &reason, Weight::Fatal, &self.folder));
                    self.close();
                    return Value::Unknown;
                }
            },
        };
        if let Err(reason) = &answer {
            self.miss(at, Miss::of_call(&key, reason, at_least(Weight::CallFailed), &self.folder));
        }
        self.answers.entry(key).or_insert(answer).clone().unwrap_or(Value::Failed)
    }

    fn miss(&mut self, at: usize, miss: Miss) {
        if self.is_available && self.misses.get(&at).is_none_or(|earlier| miss.weight > earlier.weight) {
            self.misses.insert(at, miss);
        }
    }

    fn run(&mut self, function: Function, arguments: &[String]) -> Result<Value, Failure> {
        let mut arguments = arguments.to_vec();
        let reads_disk = !matches!(function, Function::PathExpand | Function::Basename | Function::Dirname);
        if let Some(path) = arguments.first_mut().filter(|path| reads_disk && !path.starts_with('~')) {
            *path = self.folder.join(&path).to_string_lossy().into_owned();
        }
        Ok(match (function, arguments.as_slice()) {
            (Function::File, [path]) => {
                let text = String::from_utf8(self.read(path)?).ok();
                text.context("the file is not UTF-8 text; filebase64() reads any file")?.into()
            }
            (Function::FileBase64, [path]) => BASE64_STANDARD.encode(self.read(path)?).into(),
            (Function::FileExists, [path]) => Value::Bool(exists(path)?),
            (Function::FileSet, [base, pattern]) => {
                let names = glob::fileset(base, pattern, &mut self.entries_left)?;
                Value::Set(names.into_iter().map(Value::from).collect())
            }
            (Function::AbsPath, [path]) => paths::absolute(path)?.into(),
            (Function::PathExpand, [path]) => paths::expand_home(path)?.into(),
            (Function::Basename, [path]) => paths::basename(path).into(),
            (Function::Dirname, [path]) => paths::dirname(path).into(),
            _ => return Err(Failure::Unsupported("wrong number of arguments".to_owned())),
        })
    }

    fn read(&mut self, path: &str) -> Result<Vec<u8>, Failure> {
        let path = path_clean::clean(paths::expand_home(path)?);
        let read = File::open(&path).and_then(|file| read_up_to(file, self.bytes_left));
        let bytes = read.map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!(NO_SUCH_FILE),
            _ if path.is_dir() => anyhow!("it is a directory"),
            _ => error.into(),
        })?;
        let too_much = || {
            Failure::Unsupported(format!("a jobspec may read {} MiB of files in all", MAX_TOTAL_BYTES >> 20))
        };
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).ok_or_else(too_much)?;
        Ok(bytes)
    }
}

fn exists(path: &str) -> Result<bool> {
    match fs::metadata(path_clean::clean(paths::expand_home(path)?)) {
        Ok(kind) if kind.is_file() => Ok(true),
        Ok(_) => bail!("it is not a regular file"),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error.into()),
    }
}
