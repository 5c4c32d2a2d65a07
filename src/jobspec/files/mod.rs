//! Nomad's filesystem functions, which its server will not run. They are answered here, and the
//! answers go to the server as a table; see `rewrite`.

mod glob;
mod paths;
pub mod rewrite;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use unicode_normalization::UnicodeNormalization;

use super::eval::Value;
use super::source::read_up_to;
use super::syntax::Call;

const MAX_TOTAL_BYTES: u64 = 64 << 20;
const MAX_DIRECTORY_ENTRIES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Function {
    File,
    FileBase64,
    FileExists,
    FileSet,
    AbsPath,
    Basename,
    Dirname,
    PathExpand,
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "file" => Self::File,
            "filebase64" => Self::FileBase64,
            "fileexists" => Self::FileExists,
            "fileset" => Self::FileSet,
            "abspath" => Self::AbsPath,
            "basename" => Self::Basename,
            "dirname" => Self::Dirname,
            "pathexpand" => Self::PathExpand,
            _ => return None,
        })
    }
}

enum Failure {
    /// The Nomad CLI fails here too, so `try` or a condition may make it harmless.
    Nomads(String),
    /// The Nomad CLI might have had an answer.
    Ours(String),
}

/// Why a call has no answer.
#[derive(Clone)]
pub struct Miss {
    pub message: String,
    pub hint: Option<String>,
    pub weight: Weight,
}

/// Short of `Fatal`, it is the server that finds out whether the answer was needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    CallFailed,
    PathUnknown,
    Fatal,
}

pub struct Files {
    answers: BTreeMap<(Function, Vec<String>), Result<Value, String>>,
    /// By the offset of the call.
    pub misses: HashMap<usize, Miss>,
    bytes_left: u64,
    entries_left: usize,
    is_available: bool,
}

impl Files {
    pub fn on_disk() -> Self {
        Self { is_available: true, ..Self::none() }
    }

    pub fn none() -> Self {
        Self {
            answers: BTreeMap::new(),
            misses: HashMap::new(),
            bytes_left: MAX_TOTAL_BYTES,
            entries_left: MAX_DIRECTORY_ENTRIES,
            is_available: false,
        }
    }

    /// Keeps the answers so far, and gives no new ones.
    pub fn close(&mut self) {
        self.is_available = false;
    }

    pub fn answer(
        &mut self,
        call: &Call,
        function: Function,
        arguments: &[Value],
        is_certain: bool,
        obstacle: Option<&str>,
    ) -> Value {
        let name = &call.name;
        let at_least = |weight| if is_certain { Weight::Fatal } else { weight };
        // Every string in Nomad's HCL is in Unicode's composed form, paths included.
        let texts = arguments.iter().map(|argument| Some(argument.text()?.nfc().collect()));
        let Some(texts) = texts.collect::<Option<Vec<String>>>() else {
            if arguments.contains(&Value::Failed) || !arguments.contains(&Value::Unknown) {
                return Value::Failed;
            }
            let cause = obstacle
                .map(|other| format!(": it seems to depend on {other}(), which only Nomad evaluates"));
            let message = format!("cannot work out the path given to {name}(){}", cause.unwrap_or_default());
            let hint = "write the path more simply, or pass it in as a variable".to_owned();
            self.miss(call, Miss { message, hint: Some(hint), weight: at_least(Weight::PathUnknown) });
            return Value::Unknown;
        };
        let key = (function, texts);
        let describe = |reason: &str| {
            let quoted: Vec<_> = key.1.iter().map(|text| format!("\"{text}\"")).collect();
            let message = format!("{name}({}): {reason}", quoted.join(", ")).replace(['\n', '\r'], " ");
            let is_relative =
                key.1.iter().all(|path| Path::new(path).is_relative() && !path.starts_with('~'));
            (message, (reason == NO_SUCH_FILE && is_relative).then(missing_file_hint))
        };
        let answer = match self.answers.get(&key) {
            Some(answer) => answer.clone(),
            None if !self.is_available => return Value::Unknown,
            None => match self.run(function, &key.1) {
                Ok(value) => Ok(value),
                Err(Failure::Nomads(reason)) => Err(reason),
                Err(Failure::Ours(reason)) => {
                    let (message, hint) = describe(&reason);
                    self.miss(call, Miss { message, hint, weight: Weight::Fatal });
                    self.close();
                    return Value::Unknown;
                }
            },
        };
        if let Err(reason) = &answer {
            let (message, hint) = describe(reason);
            self.miss(call, Miss { message, hint, weight: at_least(Weight::CallFailed) });
        }
        self.answers.entry(key).or_insert(answer).clone().unwrap_or(Value::Failed)
    }

    fn miss(&mut self, call: &Call, miss: Miss) {
        let at = call.name_span.start;
        if self.is_available && self.misses.get(&at).is_none_or(|earlier| miss.weight > earlier.weight) {
            self.misses.insert(at, miss);
        }
    }

    fn run(&mut self, function: Function, arguments: &[String]) -> Result<Value, Failure> {
        let value = match (function, arguments) {
            (Function::File, [path]) => String::from_utf8(self.read(path)?)
                .map_err(|_| {
                    Failure::Nomads("the file is not UTF-8 text; filebase64() reads any file".to_owned())
                })?
                .into(),
            (Function::FileBase64, [path]) => BASE64_STANDARD.encode(self.read(path)?).into(),
            (Function::FileExists, [path]) => {
                Value::Bool(exists(path).map_err(|error| Failure::Nomads(format!("{error:#}")))?)
            }
            (Function::FileSet, [base, pattern]) => {
                let names = glob::fileset(base, pattern, &mut self.entries_left)?;
                Value::Set(names.into_iter().map(Value::from).collect())
            }
            (Function::AbsPath, [path]) => {
                paths::absolute(path).map_err(|error| Failure::Nomads(format!("{error:#}")))?.into()
            }
            (Function::PathExpand, [path]) => {
                paths::expand_home(path).map_err(|error| Failure::Nomads(format!("{error:#}")))?.into()
            }
            (Function::Basename, [path]) => paths::basename(path).into(),
            (Function::Dirname, [path]) => paths::dirname(path).into(),
            _ => return Err(Failure::Ours("wrong number of arguments".to_owned())),
        };
        Ok(value)
    }

    fn read(&mut self, path: &str) -> Result<Vec<u8>, Failure> {
        let path = path_clean::clean(
            paths::expand_home(path).map_err(|error| Failure::Nomads(format!("{error:#}")))?,
        );
        let bytes =
            File::open(&path).and_then(|file| read_up_to(file, self.bytes_left)).map_err(|error| {
                Failure::Nomads(match error.kind() {
                    ErrorKind::NotFound => NO_SUCH_FILE.to_owned(),
                    _ if path.is_dir() => "it is a directory".to_owned(),
                    _ => error.to_string(),
                })
            })?;
        let too_much =
            || Failure::Ours(format!("a jobspec may read {} MiB of files in all", MAX_TOTAL_BYTES >> 20));
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).ok_or_else(too_much)?;
        Ok(bytes)
    }
}

const NO_SUCH_FILE: &str = "no such file";

fn missing_file_hint() -> String {
    format!("{}, and not at the jobspec", super::source::working_directory_hint())
}

fn exists(path: &str) -> Result<bool, String> {
    match fs::metadata(path_clean::clean(paths::expand_home(path).map_err(|error| error.to_string())?)) {
        Ok(kind) if kind.is_file() => Ok(true),
        Ok(_) => Err("it is not a regular file".to_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error.to_string()),
    }
}
