//! An HCL jobspec, made ready for the server's parse endpoint.

use hcl::edit::structure::{Block, Structure};

use super::document::Hcl;
use super::eval::Evaluator;
use super::explain::{RewrittenCall, Sent};
use super::files::{Files, Miss, Site, Weight, rewrite};
use super::outline::Node;
use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::syntax::{File, Span};
use super::variables::{Inputs, declarations};

pub struct Prepared {
    pub text: String,
    pub variables: String,
    pub sent: Sent,
    pub namespace: Option<String>,
    pub outline: Option<Node>,
    pub warnings: Vec<Problem>,
    pub files: Vec<String>,
}

pub fn prepare(source: &Source, hcl: Hcl, inputs: &Inputs) -> Result<Prepared, Vec<Problem>> {
    let Hcl { file: tree, is_json, calls, warnings, slips } = hcl;
    if !slips.is_empty() {
        return Err(slips.into_iter().map(|(at, slip)| source.place(at, slip)).collect());
    }
    let file = &tree;
    let declared = declarations(file);
    let (assignments, values) = inputs.assign(source, &declared)?;
    let sites = calls.finish(source).map_err(|problem| vec![problem])?;

    let mut evaluator = Evaluator::new(file, source.text.len(), values);
    evaluator.files.folder.clone_from(&inputs.options.folder);
    let job = file.body.get_blocks("job").next();
    let namespace = job.and_then(|job| evaluator.evaluate(file.argument(job, "namespace")?).text());
    answer_calls(file, &sites, &mut evaluator);
    evaluator.files.close();
    let outline = job.map(|job| Node::from_hcl(file, job, &mut evaluator));
    // The tree and the table of files are both large, and need not be in memory together.
    let files = std::mem::take(&mut evaluator.files);
    drop(evaluator);
    drop(tree);

    let calls: Vec<_> = sites.iter().map(|site| rewritten_call(source, site, &files)).collect();
    refuse_fatal_misses(source, &calls)?;
    let (mut text, table) = if sites.is_empty() {
        (source.text.to_string(), String::new())
    } else {
        let rewritten = rewrite(source, is_json, &sites, &files).map_err(|problem| vec![problem])?;
        (rewritten.text, rewritten.assignment)
    };
    if is_json {
        move_brace_to_front(&mut text);
    }

    // The server calls both texts `input.hcl`. Starting the variables below the jobspec's last line
    // tells their errors apart.
    let mut line = source.line_count() + 4;
    let mut variables = String::new();
    if !assignments.is_empty() {
        variables = format!("/*{}*/\n", "\n".repeat(line - 2));
    }
    let mut sent = Sent { assignments: Vec::new(), calls };
    for assignment in assignments {
        let written = assignment.line();
        sent.assignments.push((line, assignment));
        line += written.matches('\n').count();
        variables.push_str(&written);
    }
    variables.push_str(&table);

    Ok(Prepared {
        text,
        variables,
        sent,
        namespace: namespace
            .map(|name| name.to_string())
            .filter(|name| !name.is_empty() && !name.contains("${")),
        outline,
        files: if inputs.options.keeps_files { files.texts() } else { Vec::new() },
        warnings: warnings.into_iter().map(|(at, warning)| source.place(at, warning)).collect(),
    })
}

/// Nomad takes a file for JSON only if nothing but spaces comes before its `{`.
fn move_brace_to_front(text: &mut String) {
    if let Some((blank, rest)) = text.split_once('{').filter(|(blank, _)| !blank.trim_matches(' ').is_empty())
    {
        *text = ["{", blank, rest].concat();
    }
}

fn holds_call(sites: &[Site], span: Span) -> bool {
    let next = sites.get(sites.partition_point(|site| site.name.start < span.start));
    next.is_some_and(|site| span.contains(&site.name.start))
}

fn answer_calls(file: &File, sites: &[Site], evaluator: &mut Evaluator) {
    for (name, value) in file.locals() {
        if holds_call(sites, value.span()) {
            evaluator.local(name);
        }
    }
    for job in file.body.get_blocks("job") {
        answer_in_block(file, job, false, sites, evaluator);
    }
}

/// `is_repeated` says that a `dynamic` block is around this one.
fn answer_in_block(file: &File, block: &Block, is_repeated: bool, sites: &[Site], evaluator: &mut Evaluator) {
    let is_dynamic = block.has_ident("dynamic");
    let is_repeated = is_repeated || is_dynamic;
    let has_call = |structure: &&Structure| match structure {
        Structure::Attribute(attribute) => holds_call(sites, file.value(attribute).span()),
        Structure::Block(inner) => holds_call(sites, file.span(inner)),
    };
    let visit = |evaluator: &mut Evaluator| {
        if !evaluator.spend(block.body.len()) {
            return;
        }
        for structure in file.contents(block).filter(has_call) {
            match structure {
                Structure::Block(inner) => answer_in_block(file, inner, is_repeated, sites, evaluator),
                Structure::Attribute(one) if is_dynamic && one.has_key("for_each") => {}
                Structure::Attribute(one) if is_repeated => _ = evaluator.evaluate(file.value(one)),
                Structure::Attribute(one) => _ = file.value(one).read_once(|value| evaluator.evaluate(value)),
            }
        }
    };
    if is_dynamic { evaluator.expand(file, block, visit) } else { visit(evaluator) }
}

fn rewritten_call(source: &Source, site: &Site, files: &Files) -> RewrittenCall {
    let at = site.name.start;
    let reach = site.reach();
    let lines = source.line_of(reach.start)..=source.line_of(reach.end);
    let is_caught = |miss: &&Miss| site.catcher.is_some() && miss.weight == Weight::CallFailed;
    RewrittenCall { at, lines, miss: files.misses.get(&at).filter(|miss| !is_caught(miss)).cloned() }
}

fn refuse_fatal_misses(source: &Source, calls: &[RewrittenCall]) -> Result<(), Vec<Problem>> {
    let fatal = calls
        .iter()
        .filter_map(|call| Some((call.at, call.miss.clone().filter(|miss| miss.weight == Weight::Fatal)?)));
    let problems: Vec<_> = fatal.take(MAX_PROBLEMS).map(|(at, miss)| miss.problem(source, at)).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}
