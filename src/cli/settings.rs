//! A project file's settings are flags. Each is turned into one, so that clap alone knows what they mean.

use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;

use super::switches;
use crate::jobspec::Problem;
use crate::jobspec::settings::{Block, Setting};
use crate::project::ProjectFile;

/// The flags that a job's own block may set too.
pub const OF_JOB: &[&str] = &[
    "canary",
    "checks",
    "eval_priority",
    "follow",
    "log_lines",
    "max_failures",
    "max_loss",
    "metrics",
    "no_fail_fast",
    "pin_images",
    "placement_timeout",
    "policy_override",
    "preflight",
    "preserve_counts",
    "preserve_resources",
    "probe_rate",
    "probe_settle",
    "probes",
    "progress_timeout",
    "retry_failed",
    "rollback",
    "rollback_timeout",
    "sensitive_var",
    "soak",
    "submit_vars",
    "timeout",
    "var",
    "var_file",
    "verify",
    "verify_timeout",
];
pub const OF_RUN: &[&str] = &[
    "address",
    "auth_method",
    "ca_cert",
    "ca_path",
    "client_cert",
    "client_key",
    "consul_address",
    "consul_namespace",
    "dotenv",
    "hcl2_strict",
    "junit",
    "namespace",
    "oidc_audience",
    "prometheus_address",
    "prune",
    "region",
    "result",
    "retry_for",
    "show_values",
    "summary",
    "tls_server_name",
    "tls_skip_verify",
    "ui_url",
    "vault_namespace",
];
const STRUCTURE: [&str; 4] = ["project", "jobspecs", "exclude", "needs"];
const PLURALS: [&str; 3] = ["vars", "var_files", "sensitive_vars"];
const PATHS: [&str; 9] =
    ["var_file", "ca_cert", "ca_path", "client_cert", "client_key", "dotenv", "junit", "result", "summary"];

/// The flag's own name.
pub fn flag_of(setting: &Setting) -> &str {
    if PLURALS.contains(&setting.key.as_str()) { setting.key.trim_end_matches('s') } else { &setting.key }
}

/// Each level adds to these. Any other setting replaces that of the level before.
fn accumulates(flag: &str) -> bool {
    PLURALS.iter().any(|plural| plural.trim_end_matches('s') == flag)
}

fn find<'a>(command: &'a Command, flag: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| arg.get_id() == flag)
}

/// Every setting of every environment, whatever the command. `deploy` has them all.
pub fn check(file: &ProjectFile, deploy: &Command) -> Result<(), Problem> {
    let mut parser = switches::with_values(
        Command::new("settings")
            .no_binary_name(true)
            .args(deploy.get_arguments().filter(|arg| is_known(arg.get_id().as_str())).map(plain)),
    );
    for layer in file.all_layers() {
        let of_jobs = layer.jobs.values().flat_map(|job| &job.settings).map(|setting| (setting, true));
        for (setting, is_of_job) in layer.settings.iter().map(|setting| (setting, false)).chain(of_jobs) {
            let (Setting { key, at, .. }, flag) = (setting, flag_of(setting));
            let Some(arg) = find(deploy, flag).filter(|_| is_known(flag)) else {
                return Err(unknown(setting, deploy));
            };
            if is_of_job && !OF_JOB.contains(&flag) {
                return Err(Problem::on(
                    at,
                    format!("{key} is for a whole environment, and not for one job"),
                ));
            }
            let flags = as_flags(setting, arg, Path::new(""))
                .map_err(|why| Problem::on(at, format!("{key} {why}")))?;
            let refuse = |error| Problem::on(at, format!("{key}: {}", super::complaint(&error)));
            parser.try_get_matches_from_mut(flags).map_err(refuse)?;
        }
    }
    Ok(())
}

/// Only its name and its parser, so that it can be tried alone.
fn plain(arg: &Arg) -> Arg {
    let plain = Arg::new(arg.get_id().clone()).long(arg.get_long().unwrap_or_default().to_owned());
    plain.action(arg.get_action().clone()).value_parser(arg.get_value_parser().clone())
}

fn is_known(flag: &str) -> bool {
    OF_JOB.contains(&flag) || OF_RUN.contains(&flag)
}

fn unknown(Setting { key, at, .. }: &Setting, deploy: &Command) -> Problem {
    match key.as_str() {
        "token" => Problem::on(at, "a project file holds no token")
            .hint("set NOMAD_TOKEN, or log in with auth_method"),
        "probe" | "probe_header" | "metric" => Problem::on(at, format!("{key} is no setting"))
            .hint("a job's block takes `probe { url = \"...\" }` and `metric \"NAME\" { ... }`"),
        "first" | "parallel" => {
            Problem::on(at, format!("{key} is no setting: jobs run together as far as their `needs` allow"))
        }
        _ if STRUCTURE.contains(&key.as_str()) => Problem::on(at, format!("{key} cannot be set here")),
        _ if find(deploy, key).is_some() => {
            Problem::on(at, format!("{key} is a flag for one run, and no setting"))
        }
        _ => Problem::on(at, format!("there is no setting {key}"))
            .suggest_nearest(key, PLURALS.iter().chain(OF_JOB).chain(OF_RUN).chain(&STRUCTURE).copied()),
    }
}

pub fn unknown_in(block: &Block, Setting { key, at, .. }: &Setting, keys: &[&str]) -> Problem {
    Problem::on(at, format!("a {} has no setting {key}", block.kind))
        .suggest_nearest(key, keys.iter().copied())
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn as_flags(setting: &Setting, arg: &Arg, folder: &Path) -> Result<Vec<OsString>, &'static str> {
    let is_single = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    let is_repeatable = matches!(arg.get_action(), ArgAction::Append);
    let values: Vec<String> = match &setting.value {
        Value::Object(pairs) if arg.get_id() == "var" => {
            pairs.iter().map(|(name, value)| format!("{name}={}", text(value))).collect()
        }
        Value::Array(items) if is_repeatable && items.iter().all(is_single) => {
            items.iter().map(text).collect()
        }
        value if is_single(value) => vec![text(value)],
        _ if is_repeatable => return Err("must be a list of texts"),
        _ => return Err("must be one text, number or boolean"),
    };
    if arg.get_id() == "client_key" && values.iter().any(|value| value.contains("-----BEGIN")) {
        return Err("must be a path, since a project file holds no secret");
    }
    let flag = |value: String| {
        let is_path = PATHS.contains(&arg.get_id().as_str()) && value != "-" && !value.contains("-----BEGIN");
        let mut flag = OsString::from(format!("--{}=", arg.get_long().unwrap_or_default()));
        flag.push(if is_path { folder.join(value).into_os_string() } else { value.into() });
        flag
    };
    Ok(values.into_iter().map(flag).collect())
}

pub fn takes(command: &Command, id: &str) -> bool {
    command.get_arguments().any(|arg| arg.get_id() == id)
}

pub fn is_flag(given: &ArgMatches, id: &str) -> bool {
    given.try_contains_id(id).unwrap_or(false) && given.value_source(id) == Some(ValueSource::CommandLine)
}

/// The settings that `command` takes, less those that a stronger one or a flag replaces.
pub fn in_force<'a>(settings: &[&'a Setting], command: &Command, given: &ArgMatches) -> Vec<&'a Setting> {
    let has_verify = is_flag(given, "verify")
        || settings
            .iter()
            .rfind(|one| one.key == "verify")
            .is_some_and(|one| one.value != Value::Array(Vec::new()));
    let applies = |(position, setting): &(usize, &&Setting)| {
        let flag = flag_of(setting);
        let is_replaced =
            is_flag(given, flag) || settings[position + 1..].iter().any(|later| flag_of(later) == flag);
        // `wait` never promotes.
        let is_idle =
            (flag == "canary" && command.get_name() == "wait") || (flag == "verify_timeout" && !has_verify);
        find(command, flag).is_some() && !is_idle && (accumulates(flag) || !is_replaced)
    };
    settings.iter().enumerate().filter(applies).map(|(_, setting)| *setting).collect()
}

pub fn flags(settings: &[&Setting], command: &Command, folder: &Path) -> Vec<OsString> {
    settings
        .iter()
        .filter_map(|setting| as_flags(setting, find(command, flag_of(setting))?, folder).ok())
        .flatten()
        .collect()
}
