//! Where the groups, tasks, checks and constraints of a job are in its source.

use hcl::edit::structure::Block;

use super::eval::Evaluator;
use super::syntax::json::{self, Json, Ranged};
use super::syntax::{File, label};
use super::value::Value;

pub enum Place {
    Job,
    Group(String),
    Task {
        group: String,
        task: String,
    },
    /// Without a task, the group's first.
    Resources {
        group: String,
        task: Option<String>,
    },
    Service {
        group: String,
        name: String,
    },
    Check {
        group: String,
        name: String,
    },
    Template {
        group: String,
        task: String,
    },
    /// Counted from 0.
    NthTemplate {
        group: String,
        task: String,
        position: usize,
    },
    Image {
        group: String,
        task: String,
    },
    Artifact {
        group: String,
        task: String,
    },
    /// `text` is a key of Nomad's `ConstraintFiltered`.
    Constraint {
        group: String,
        text: String,
    },
    Network {
        group: String,
    },
    Datacenters,
}

/// Each kind of block that can be pointed at, and its field in API JSON.
const KINDS: [(&str, &str); 10] = [
    ("group", "TaskGroups"),
    ("task", "Tasks"),
    ("resources", "Resources"),
    ("service", "Services"),
    ("check", "Checks"),
    ("template", "Templates"),
    ("artifact", "Artifacts"),
    ("constraint", "Constraints"),
    ("network", "Networks"),
    ("datacenters", "Datacenters"),
];

/// Arguments that stand for an `operator` and its `value`.
const OPERATOR_SHORTHANDS: [&str; 4] = ["version", "semver", "regexp", "set_contains"];

/// The other blocks and arguments that are looked into.
const DETAILS: [&str; 8] =
    ["name", "attribute", "operator", "value", "distinct_hosts", "distinct_property", "config", "image"];

/// All that the outline reads. In HCL's JSON syntax, what has another name may be left out of the tree.
pub fn names() -> impl Iterator<Item = &'static str> {
    KINDS.into_iter().map(|(kind, _)| kind).chain(OPERATOR_SHORTHANDS).chain(DETAILS)
}

pub struct Node {
    kind: &'static str,
    /// For a constraint, the text under which Nomad reports it.
    name: Option<String>,
    pub at: usize,
    children: Vec<Node>,
}

impl Node {
    pub fn from_hcl(file: &File, job: &Block, evaluator: &mut Evaluator) -> Self {
        let mut children = hcl_children(file, job, evaluator);
        if let Some(list) = job.body.get_attribute("datacenters") {
            children.push(Self {
                kind: "datacenters",
                name: None,
                at: file.span(list).start,
                children: Vec::new(),
            });
        }
        Self { kind: "job", name: None, at: file.span(job).start, children }
    }

    pub fn from_json(job: &Json) -> Self {
        json_node("job", job.start(), job)
    }

    fn all(&self, kind: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.kind == kind)
    }

    fn first(&self, kind: &'static str) -> &Self {
        self.all(kind).next().unwrap_or(self)
    }

    /// By its name or else, if just one has a name that is not known, that one.
    fn pick<'n>(candidates: impl Iterator<Item = &'n Self>, name: &str) -> Option<&'n Self> {
        let (named, unnamed): (Vec<_>, Vec<_>) = candidates.partition(|node| node.name.is_some());
        let only = unnamed.first().filter(|first| unnamed.iter().all(|other| other.at == first.at)).copied();
        named.into_iter().find(|node| node.name.as_deref() == Some(name)).or(only)
    }

    /// A task directly in the job is a group of its own.
    fn group(&self, name: &str) -> Option<&Self> {
        Self::pick(self.all("group").chain(self.all("task")), name)
    }

    fn tasks(&self) -> impl Iterator<Item = &Self> {
        self.all("task").chain((self.kind == "task").then_some(self))
    }

    fn services(&self) -> impl Iterator<Item = &Self> {
        self.all("service").chain(self.all("task").flat_map(|task| task.all("service")))
    }

    pub fn find(&self, place: &Place) -> &Self {
        let in_group = |name: &str, find: &dyn for<'n> Fn(&'n Self) -> Option<&'n Self>| {
            self.group(name).map_or(self, |group| find(group).unwrap_or(group))
        };
        let in_task = |group: &str, task: &str, kind: &'static str| {
            in_group(group, &|group| Some(Self::pick(group.tasks(), task)?.first(kind)))
        };
        match place {
            Place::Job => self,
            Place::Datacenters => self.first("datacenters"),
            Place::Group(group) => self.group(group).unwrap_or(self),
            Place::Task { group, task } => in_group(group, &|group| Self::pick(group.tasks(), task)),
            Place::Template { group, task } => in_task(group, task, "template"),
            Place::NthTemplate { group, task, position } => in_group(group, &|group| {
                let task = Self::pick(group.tasks(), task)?;
                Some(task.all("template").nth(*position).unwrap_or(task))
            }),
            Place::Image { group, task } => in_task(group, task, "image"),
            Place::Artifact { group, task } => in_task(group, task, "artifact"),
            Place::Resources { group, task: Some(task) } => in_task(group, task, "resources"),
            Place::Resources { group, task: None } => in_group(group, &|group| {
                group.tasks().flat_map(|task| task.all("resources")).chain(group.tasks()).next()
            }),
            Place::Network { group } => in_group(group, &|group| {
                let of_tasks = group.tasks().flat_map(|task| task.first("resources").all("network"));
                group.all("network").chain(of_tasks).next()
            }),
            Place::Service { group, name } => in_group(group, &|group| Self::pick(group.services(), name)),
            Place::Check { group, name } => in_group(group, &|group| {
                Self::pick(group.services().flat_map(|service| service.all("check")), name)
            }),
            Place::Constraint { group, text } => {
                let group = self.group(group).unwrap_or(self);
                let owners = [group].into_iter().chain(group.all("task")).chain([self]);
                let mut constraints = owners.flat_map(|owner| owner.all("constraint"));
                let is_meant = |name: &str| {
                    text.trim() == name || name.starts_with("distinct_") && text.starts_with(name)
                };
                constraints.find(|node| node.name.as_deref().is_some_and(is_meant)).unwrap_or(group)
            }
        }
    }
}

fn image_node(at: usize) -> Node {
    Node { kind: "image", name: None, at, children: Vec::new() }
}

fn constraint_text(attribute: &str, operator: &str, value: &str) -> String {
    match operator {
        "distinct_hosts" => operator.to_owned(),
        "distinct_property" => format!("{operator}: {attribute}"),
        "" => constraint_text(attribute, "=", value),
        _ => format!("{attribute} {operator} {value}").trim().to_owned(),
    }
}

fn hcl_children(file: &File, parent: &Block, evaluator: &mut Evaluator) -> Vec<Node> {
    let image = parent.body.get_blocks("config").find_map(|config| config.body.get_attribute("image"));
    let mut children = Vec::from_iter(image.map(|image| image_node(file.span(image).start)));
    for block in parent.body.blocks() {
        let is_dynamic = block.has_ident("dynamic");
        let written = if is_dynamic { label(block).unwrap_or_default() } else { &block.ident };
        let Some((kind, _)) = KINDS.into_iter().find(|(kind, _)| *kind == written) else { continue };
        let at = file.span(block).start;
        let mut add = |label: Option<String>, content: &Block, evaluator: &mut Evaluator| {
            if evaluator.spend(1 + content.body.len()) {
                let name = label.or_else(|| hcl_name(file, kind, content, evaluator));
                children.push(Node { kind, name, at, children: hcl_children(file, content, evaluator) });
            }
        };
        if !is_dynamic {
            add(label(block).map(str::to_owned), block, evaluator);
        } else if let Some(content) = block.body.get_blocks("content").next() {
            let labels = file.argument(block, "labels");
            evaluator.expand(file, block, |evaluator| {
                let label =
                    labels.and_then(|labels| evaluator.evaluate(labels).get(&Value::Number(0.0)).text());
                add(label.map(|label| label.to_string()), content, evaluator);
            });
        }
    }
    children.shrink_to_fit();
    children
}

fn hcl_name(file: &File, kind: &str, block: &Block, evaluator: &mut Evaluator) -> Option<String> {
    let mut text = |name: &str| Some(evaluator.evaluate(file.argument(block, name)?).text()?.to_string());
    match kind {
        "check" | "service" => text("name"),
        "constraint" => {
            let attribute = text("attribute").unwrap_or_default();
            Some(if block.body.has_attribute("distinct_hosts") {
                constraint_text("", "distinct_hosts", "")
            } else if let Some(property) = text("distinct_property") {
                constraint_text(&property, "distinct_property", "")
            } else if let Some((operator, value)) =
                OPERATOR_SHORTHANDS.iter().find_map(|name| Some((name, text(name)?)))
            {
                constraint_text(&attribute, operator, &value)
            } else {
                constraint_text(
                    &attribute,
                    &text("operator").unwrap_or_default(),
                    &text("value").unwrap_or_default(),
                )
            })
        }
        _ => None,
    }
}

fn json_node(kind: &'static str, at: usize, object: &Json) -> Node {
    let text =
        |name| json::field(object, name).and_then(|field| json::text(&field.value)).unwrap_or_default();
    let name = match kind {
        "constraint" => constraint_text(text("LTarget"), text("Operand"), text("RTarget")),
        _ => text("Name").to_owned(),
    };
    let image = json::field(object, "Config").and_then(|config| json::field(&config.value, "image"));
    let mut children = Vec::from_iter(image.map(|image| image_node(image.start())));
    for (kind, name) in KINDS {
        let Some(field) = json::field(object, name) else { continue };
        if json::is_object(&field.value) || kind == "datacenters" {
            children.push(json_node(kind, field.start(), &field.value));
        } else {
            children.extend(json::items(&field.value).iter().map(|item| json_node(kind, item.start(), item)));
        }
    }
    Node { kind, name: Some(name).filter(|name| !name.is_empty()), at, children }
}
