//! An HCL jobspec, made ready for the server's parse endpoint.

use super::eval::Evaluator;
use super::explain::{RewrittenCall, Sent};
use super::files::rewrite::{Site, find_sites, rewrite};
use super::files::{Files, Miss, Weight};
use super::lint;
use super::outline::Node;
use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::syntax::{Block, Body, Span};
use super::variables::{Inputs, declarations};

pub struct Request {
    pub text: String,
    pub variables: String,
    pub sent: Sent,
}

pub struct Prepared {
    pub request: Request,
    pub namespace: Option<String>,
    pub outline: Option<Node>,
    pub warnings: Vec<Problem>,
}

pub fn prepare(
    source: &Source,
    file: &Body,
    is_json: bool,
    inputs: &Inputs,
) -> Result<Prepared, Vec<Problem>> {
    let declared = declarations(file);
    let (assignments, values) = inputs.assign(source, &declared)?;
    let sites = find_sites(source, file).map_err(|problem| vec![problem])?;

    let mut evaluator = Evaluator::new(&source.text, file, values, Files::on_disk());
    let job = file.blocks_of("job").next();
    let namespace = job.and_then(|job| evaluator.evaluate(&job.body.attribute("namespace")?.value).text());
    answer_calls(file, &sites, &mut evaluator);
    evaluator.files.close();
    let outline = job.map(|job| Node::from_hcl(job, &mut evaluator));

    let calls: Vec<_> = sites.iter().map(|site| rewritten_call(source, site, &evaluator.files)).collect();
    refuse_fatal_misses(source, &calls)?;
    let (mut text, table) = if sites.is_empty() {
        (source.text.to_string(), String::new())
    } else {
        let rewritten =
            rewrite(source, is_json, &sites, &evaluator.files).map_err(|problem| vec![problem])?;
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
        request: Request { text, variables, sent },
        namespace: namespace
            .map(|name| name.to_string())
            .filter(|name| !name.is_empty() && !name.contains("${")),
        outline,
        warnings: lint::warnings(source, file, &declared),
    })
}

/// Nomad takes a file for JSON only if nothing but spaces comes before its `{`.
fn move_brace_to_front(text: &mut String) {
    if let Some((blank, rest)) = text.split_once('{').filter(|(blank, _)| !blank.trim_matches(' ').is_empty())
    {
        *text = ["{", blank, rest].concat();
    }
}

fn holds_call(sites: &[Site], span: &Span) -> bool {
    let next = sites.get(sites.partition_point(|site| site.call.name_span.start < span.start));
    next.is_some_and(|site| span.contains(&site.call.name_span.start))
}

fn answer_calls<'a>(file: &'a Body, sites: &[Site], evaluator: &mut Evaluator<'a>) {
    for local in file.blocks_of("locals").flat_map(|block| &block.body.attributes) {
        if holds_call(sites, &local.value.span) {
            evaluator.local(&local.name);
        }
    }
    for job in file.blocks_of("job") {
        answer_in_block(job, sites, evaluator);
    }
}

fn answer_in_block<'a>(block: &'a Block, sites: &[Site], evaluator: &mut Evaluator<'a>) {
    let is_dynamic = block.kind == "dynamic";
    let visit = |evaluator: &mut Evaluator<'a>| {
        if !evaluator.spend(block.body.attributes.len() + block.body.blocks.len()) {
            return;
        }
        for attribute in
            block.body.attributes.iter().filter(|attribute| !is_dynamic || attribute.name != "for_each")
        {
            if holds_call(sites, &attribute.value.span) {
                evaluator.evaluate(&attribute.value);
            }
        }
        for inner in block.body.blocks.iter().filter(|inner| holds_call(sites, &inner.span)) {
            answer_in_block(inner, sites, evaluator);
        }
    };
    if is_dynamic { evaluator.expand(block, visit) } else { visit(evaluator) }
}

fn rewritten_call(source: &Source, site: &Site, files: &Files) -> RewrittenCall {
    let (at, reach) = (site.call.name_span.start, site.reach());
    let lines = source.line_of(reach.start)..=source.line_of(reach.end);
    let is_caught = |miss: &&Miss| site.catcher.is_some() && miss.weight == Weight::CallFailed;
    RewrittenCall { at, lines, miss: files.misses.get(&at).filter(|miss| !is_caught(miss)).cloned() }
}

fn refuse_fatal_misses(source: &Source, calls: &[RewrittenCall]) -> Result<(), Vec<Problem>> {
    let fatal = calls
        .iter()
        .filter_map(|call| Some((call.at, call.miss.clone().filter(|miss| miss.weight == Weight::Fatal)?)));
    let problems = fatal.map(|(at, miss)| Problem { hint: miss.hint, ..source.problem(at, miss.message) });
    let problems: Vec<_> = problems.take(MAX_PROBLEMS).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}
