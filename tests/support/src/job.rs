//! Jobspecs whose every timer is short, and which neither restart nor reschedule unless told to.

use std::collections::BTreeMap;

/// Answers every request with 200, or with 503 once the file `$SICK` exists.
const SERVER: &str = r#"exec perl -MIO::Socket::INET -e '$SIG{PIPE} = "IGNORE";
$s = IO::Socket::INET->new(LocalAddr => $ENV{NOMAD_ADDR_http}, Listen => 9, ReuseAddr => 1) or die $!;
while ($c = $s->accept) { while (<$c>) { last if /^\r?$/ }
  print $c (-e $ENV{SICK} ? "HTTP/1.0 503 No\r\n\r\nthe database is away" : "HTTP/1.0 200 OK\r\n\r\nfine"); close $c }'"#;

const CHECK: &str = r#"network {
  port "http" {}
}
service {
  name     = "web"
  provider = "nomad"
  port     = "http"
  check {
    name     = "ready"
    type     = "http"
    path     = "/"
    interval = "1s"
    timeout  = "10s"
  }
}"#;

/// One group, `web`, with one task, `app`, and whatever is added.
#[derive(Clone)]
pub struct Job {
    pub id: String,
    kind: &'static str,
    script: String,
    count: Option<usize>,
    memory: usize,
    update: Option<BTreeMap<&'static str, String>>,
    restart: String,
    reschedule: String,
    in_job: String,
    in_group: String,
    in_task: String,
}

impl Job {
    pub fn new(id: &str, kind: &'static str) -> Self {
        let is_batch = kind.ends_with("batch");
        let timers = [
            ("min_healthy_time", "1s"),
            ("healthy_deadline", "100s"),
            ("progress_deadline", "120s"),
            ("stagger", "1s"),
        ];
        Self {
            id: id.to_owned(),
            kind,
            script: if is_batch { "echo done" } else { "exec sleep 3600" }.into(),
            count: None,
            memory: 64,
            update: (!is_batch).then(|| timers.map(|(key, value)| (key, format!("{value:?}"))).into()),
            restart: "attempts = 0".into(),
            reschedule: "attempts = 0\nunlimited = false".into(),
            in_job: String::new(),
            in_group: String::new(),
            in_task: String::new(),
        }
    }

    pub fn script(self, script: &str) -> Self {
        Self { script: script.into(), ..self }
    }

    pub fn crashing(self) -> Self {
        self.script("echo starting; echo 'FATAL: password authentication failed' >&2; exit 3")
    }

    /// Serves HTTP, with a Nomad-native check that fails while the file `sick` exists.
    pub fn checked(self, sick: &str) -> Self {
        self.script(&format!("export SICK={sick}; {SERVER}")).in_group(CHECK)
    }

    pub fn failing_its_check(self) -> Self {
        self.checked("/")
    }

    /// Differs from other releases in a way that replaces its allocations.
    pub fn release(self, name: &str) -> Self {
        self.in_task(&format!("env {{\n RELEASE = {name:?}\n}}"))
    }

    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    pub fn memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }

    pub fn too_big(self) -> Self {
        self.memory(900_000)
    }

    pub fn on_node(self, node: &str) -> Self {
        self.constraint("${node.unique.name}", node)
    }

    pub fn constraint(self, attribute: &str, value: &str) -> Self {
        self.in_group(&format!("constraint {{\n attribute = {attribute:?}\n value = {value:?}\n}}"))
    }

    pub fn update(mut self, key: &'static str, value: impl std::fmt::Debug) -> Self {
        self.update.get_or_insert_default().insert(key, format!("{value:?}"));
        self
    }

    pub fn without_update_block(self) -> Self {
        Self { update: None, ..self }
    }

    pub fn restarts(self, attempts: usize) -> Self {
        Self { restart: format!("attempts = {attempts}\ndelay = \"1s\"\ninterval = \"1h\""), ..self }
    }

    /// Five seconds apart, which is the least that Nomad allows.
    pub fn reschedules(self, attempts: usize) -> Self {
        let policy = "unlimited = false\ninterval = \"1h\"\ndelay = \"5s\"\ndelay_function = \"constant\"";
        Self { reschedule: format!("attempts = {attempts}\n{policy}"), ..self }
    }

    pub fn in_job(self, text: &str) -> Self {
        Self { in_job: format!("{}{text}\n", self.in_job), ..self }
    }

    pub fn in_group(self, text: &str) -> Self {
        Self { in_group: format!("{}{text}\n", self.in_group), ..self }
    }

    pub fn in_task(self, text: &str) -> Self {
        Self { in_task: format!("{}{text}\n", self.in_task), ..self }
    }

    /// Another task in the group; `extra` may hold its `lifecycle` block.
    pub fn task(self, name: &str, script: &str, extra: &str) -> Self {
        let task = task(name, script, 64, extra);
        self.in_group(&task)
    }

    /// Adds the other job's group, under `name`.
    pub fn and_group(self, name: &str, other: &Self) -> Self {
        self.in_job(&other.group(name))
    }

    fn group(&self, name: &str) -> String {
        let Self { restart, in_group, .. } = self;
        let count = self.count.map(|count| format!("count = {count}\n")).unwrap_or_default();
        let update = self.update.iter().map(|settings| {
            let lines: String = settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
            format!("update {{\n{lines}}}\n")
        });
        let update: String = update.collect();
        let reschedule = if self.kind.starts_with("sys") {
            String::new()
        } else {
            format!("reschedule {{\n{}\n}}\n", self.reschedule)
        };
        let app = task("app", &self.script, self.memory, &self.in_task);
        format!(
            "group {name:?} {{\n{count}{update}restart {{\nmode = \"fail\"\n{restart}\n}}\n{reschedule}{in_group}{app}}}\n"
        )
    }

    pub fn hcl(&self) -> String {
        format!("job {:?} {{\ntype = {:?}\n{}{}}}\n", self.id, self.kind, self.group("web"), self.in_job)
    }
}

fn task(name: &str, script: &str, memory: usize, extra: &str) -> String {
    let script = serde_json::Value::from(script);
    format!(
        "task {name:?} {{\ndriver = \"raw_exec\"\nconfig {{\ncommand = \"/bin/sh\"\nargs = [\"-c\", {script}]\n}}\n\
         resources {{\ncpu = 10\nmemory = {memory}\n}}\n{extra}\n}}\n"
    )
}
