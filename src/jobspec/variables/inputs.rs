//! Values for a jobspec's variables, chosen as the Nomad CLI chooses them.
//!
//! The server takes one var-file and refuses a name set twice. So the precedence is applied here,
//! and only the winning values are sent.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::declarations::Declaration;
use super::secrets::Secrets;
use super::var_file::{Entry, VarFile};
use crate::jobspec::eval::constant;
use crate::jobspec::problem::{MAX_PROBLEMS, Problem};
use crate::jobspec::source::Source;
use crate::jobspec::syntax::{is_identifier, quote, with_expression};
use crate::jobspec::value::Value;

#[derive(Clone, Default, PartialEq)]
pub struct Options {
    /// Each as `name=value`, in order.
    pub vars: Vec<String>,
    pub var_files: Vec<String>,
    /// `NOMAD_VAR_*`, without the prefix.
    pub env: Vec<(String, String)>,
    pub sensitive: Vec<String>,
    /// Only API JSON will do.
    pub json: bool,
    /// Values for undeclared variables are ignored.
    pub lenient: bool,
    /// What `file()` reads is kept, for `Jobspec::spelling`.
    pub keeps_files: bool,
    /// Where the paths of `file()` and the like start. Empty is the working directory.
    pub folder: PathBuf,
}

/// Everything that the command line and the environment offer, to all jobspecs.
pub struct Inputs<'a> {
    pub options: &'a Options,
    flags: Vec<(&'a str, &'a str)>,
    files: Vec<VarFile>,
}

#[derive(Clone, Copy)]
enum Offer<'a> {
    Environment(&'a str),
    File(&'a VarFile, &'a Entry),
    Flag(&'a str),
}

/// The value that one variable is given.
pub struct Assignment {
    pub name: String,
    /// Exactly one expression.
    pub hcl: String,
    /// The text of a `--var` or an environment variable, where it is taken as it stands.
    pub plain_text: Option<String>,
    pub is_sensitive: bool,
    /// Where the value is from, as a problem to be completed with what is wrong.
    pub origin: Problem,
}

impl Assignment {
    pub fn line(&self) -> String {
        format!("{} = {}\n", self.name, self.hcl)
    }
}

impl<'a> Inputs<'a> {
    pub fn read(options: &'a Options, secrets: &Secrets) -> Result<Self, Problem> {
        let flags: Vec<_> = options.vars.iter().filter_map(|flag| flag.split_once('=')).collect();
        let environment = options.env.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        for (name, text) in environment.chain(flags.iter().copied()) {
            secrets.argument(name, text);
        }
        // It is not quoted: it may be the second half of a secret that a shell has split.
        if let Some(index) = options.vars.iter().position(|flag| !flag.contains('=')) {
            let message = format!("--var number {} has no `=`", index + 1);
            return Err(Problem::new(message).hint("write `--var name=value`"));
        }
        let files =
            options.var_files.iter().map(|path| VarFile::read(path, secrets)).collect::<Result<_, _>>()?;
        Ok(Self { options, flags, files })
    }

    /// From the weakest to the strongest.
    fn offers(&self) -> impl Iterator<Item = (&str, Offer<'_>)> {
        let environment =
            self.options.env.iter().map(|(name, text)| (name.as_str(), Offer::Environment(text)));
        let files = self.files.iter().flat_map(|file| {
            file.entries.iter().map(move |entry| (entry.name.as_str(), Offer::File(file, entry)))
        });
        environment.chain(files).chain(self.flags.iter().map(|(name, text)| (*name, Offer::Flag(text))))
    }

    pub fn undeclared(&self, declared: &BTreeSet<&str>) -> Vec<Problem> {
        let refused = self.offers().filter(|(name, _)| !self.options.lenient && !declared.contains(name));
        let offered = refused.filter_map(|(name, offer)| {
            let problem = match offer {
                Offer::Environment(_) => return None,
                Offer::Flag(_) => Problem::new(format!("--var sets {name:?}, which no jobspec declares")),
                Offer::File(file, entry) => {
                    file.source.problem(entry.at, format!("no jobspec declares {name:?}"))
                }
            };
            let advice = format!("add `variable {name:?} {{}}` to the jobspec, or pass -hcl2-strict=false");
            // With a misspelt name, the line may hold a secret that nobody has marked.
            let problem = if self.options.sensitive.is_empty() { problem } else { problem.without_excerpt() };
            Some((name, problem.hint(advice)))
        });
        let sensitive =
            self.options.sensitive.iter().filter(|name| !declared.contains(name.as_str())).map(|name| {
                (
                    name.as_str(),
                    Problem::new(format!("--sensitive-var names {name:?}, which no jobspec declares")),
                )
            });
        let suggest =
            |(name, problem): (&str, Problem)| problem.suggest_among(name, declared.iter().copied());
        offered.chain(sensitive).take(MAX_PROBLEMS).map(suggest).collect()
    }

    /// What to send for one jobspec, and a forecast of its `var`.
    pub fn assign(
        &self,
        source: &Source,
        declared: &[Declaration],
    ) -> Result<(Vec<Assignment>, Value), Vec<Problem>> {
        let mut strongest: HashMap<_, _> = self.offers().collect();
        let mut assignments = Vec::new();
        let mut values = HashMap::new();
        let mut problems = Vec::new();
        for declaration in declared {
            let name = declaration.name;
            let value = match (strongest.remove(name), declaration.default) {
                _ if !is_identifier(name) => {
                    Err(source.problem(declaration.at, format!("{name:?} is not a valid name")))
                }
                _ if values.contains_key(name) => {
                    Err(source.problem(declaration.at, format!("variable {name:?} is declared twice")))
                }
                (Some(offer), _) => self.accept(source, declaration, offer).map(|(assignment, value)| {
                    assignments.push(assignment);
                    value
                }),
                (None, Some(default)) => Ok(constant(default)),
                (None, None) => Err(source
                    .problem(
                        declaration.at,
                        format!("variable {name:?} has no default and was given no value"),
                    )
                    .hint(format!("set it with `--var {name}=…`, in a --var-file, or as NOMAD_VAR_{name}"))),
            };
            // A failed variable must not make the others fail.
            let forecast = value.map(|value| declaration.convert(value)).unwrap_or_else(|problem| {
                problems.push(problem);
                Value::Failed
            });
            values.insert(name, forecast);
            if problems.len() == MAX_PROBLEMS {
                break;
            }
        }
        let values = values.into_iter().map(|(name, value)| (name.into(), value));
        if problems.is_empty() {
            Ok((assignments, Value::Map(std::rc::Rc::new(values.collect()))))
        } else {
            Err(problems)
        }
    }

    fn accept(
        &self,
        source: &Source,
        declaration: &Declaration,
        offer: Offer,
    ) -> Result<(Assignment, Value), Problem> {
        let name = declaration.name;
        let is_sensitive = self.options.sensitive.iter().any(|sensitive| sensitive == name);
        let assignment = |hcl, plain_text, origin| Assignment {
            name: name.to_owned(),
            hcl,
            plain_text,
            is_sensitive,
            origin,
        };
        let (text, from) = match offer {
            Offer::File(file, entry) => {
                let origin = file.source.problem(entry.value_at, format!("variable {name:?}"));
                return Ok((assignment(entry.hcl.clone(), None, origin), entry.value.clone()));
            }
            Offer::Environment(text) => (text, format!("NOMAD_VAR_{name}")),
            Offer::Flag(text) => (text, format!("--var {name}")),
        };
        let origin = source.problem(declaration.at, from.as_str());
        let refuse = |reason: &str| source.problem(declaration.at, format!("{from}: {reason}"));
        match declaration.takes_plain_text() {
            Some(true) => Ok((assignment(quote(text), Some(text.to_owned()), origin), text.into())),
            Some(false) => {
                let value = with_expression(text, constant)
                    .map_err(|error| refuse(&error.message).hint(EXPRESSION_HINT))?;
                // In parentheses it may span lines, as it may on the command line.
                Ok((assignment(format!("(\n{text}\n)"), None, origin), value))
            }
            None => {
                Err(refuse("the type of this variable cannot be told from its default")
                    .hint("give it a `type`"))
            }
        }
    }
}

pub const EXPRESSION_HINT: &str = "unless its type is string or number, a variable takes one HCL value, \
    such as true or [\"a\", \"b\"]; mind that a shell removes quotes";
