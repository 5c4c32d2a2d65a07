//! Jobspecs whose every timer is short, and which neither restart nor reschedule unless told to.

use std::collections::BTreeMap;

/// Answers every request with 200, or with 503 once the file `$SICK` exists. It waits for its port, since
/// Nomad can hand out one whose last owner is still stopping.
const SERVER: &str = r#"exec perl -MIO::Socket::INET -e '$SIG{PIPE} = "IGNORE";
select undef, undef, undef, 0.05 until $s = IO::Socket::INET->new(LocalAddr => $ENV{NOMAD_ADDR_http}, Listen => 9, ReuseAddr => 1);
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

/// Nomad from 1.7 on asks for Consul 1.8, unless the group has a constraint of its own on the version.
const ANY_CONSUL: &str = r#"constraint {
  attribute = "${attr.consul.version}"
  operator  = "semver"
  value     = ">= 1.7.0"
}"#;

/// One group, `web`, with one task, `app`, and whatever is added.
#[derive(Clone)]
pub struct Job {
    pub id: String,
    kind: &'static str,
    script: String,
    image: Option<String>,
    in_config: String,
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
            image: None,
            in_config: String::new(),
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
        self.serving(sick).in_group(CHECK)
    }

    /// Serves HTTP on the port `http`, which something else has to declare.
    pub fn serving(self, sick: &str) -> Self {
        self.script(&format!("export SICK={sick}; {SERVER}"))
    }

    /// As `checked`, with the check in Consul, on a service that has the job's ID for its name.
    pub fn checked_in_consul(self, sick: &str) -> Self {
        let name = self.id.clone();
        self.serving(sick).in_group("network {\nport \"http\" {}\n}").consul_service(&name, "")
    }

    /// A service on the port `http`, with an HTTP check called `ready`.
    pub fn consul_service(self, name: &str, in_check: &str) -> Self {
        let check = "name = \"ready\"\ntype = \"http\"\npath = \"/\"\ninterval = \"1s\"\ntimeout = \"10s\"";
        let service =
            format!("service {{\nname = {name:?}\nport = \"http\"\ncheck {{\n{check}\n{in_check}\n}}\n}}");
        self.with_any_consul().in_group(&service)
    }

    pub fn with_any_consul(self) -> Self {
        if self.in_group.contains(ANY_CONSUL) { self } else { self.in_group(ANY_CONSUL) }
    }

    /// Runs `app` in Docker. With an empty script, the image's entrypoint runs.
    pub fn image(self, image: &str) -> Self {
        Self { image: Some(image.into()), ..self }
    }

    /// More of the `config` block of `app`.
    pub fn in_config(self, text: &str) -> Self {
        Self { in_config: format!("{}{text}\n", self.in_config), ..self }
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
        let task = task(name, "raw_exec", &command(script), 64, extra);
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
        let config = command(&self.script) + &self.in_config;
        let app = match &self.image {
            Some(image) => {
                task("app", "docker", &format!("image = {image:?}\n{config}"), self.memory, &self.in_task)
            }
            None => task("app", "raw_exec", &config, self.memory, &self.in_task),
        };
        format!(
            "group {name:?} {{\n{count}{update}restart {{\nmode = \"fail\"\n{restart}\n}}\n{reschedule}{in_group}{app}}}\n"
        )
    }

    pub fn hcl(&self) -> String {
        format!("job {:?} {{\ntype = {:?}\n{}{}}}\n", self.id, self.kind, self.group("web"), self.in_job)
    }
}

fn command(script: &str) -> String {
    if script.is_empty() {
        return String::new();
    }
    format!("command = \"/bin/sh\"\nargs = [\"-c\", {}]\n", serde_json::Value::from(script))
}

fn task(name: &str, driver: &str, config: &str, memory: usize, extra: &str) -> String {
    format!(
        "task {name:?} {{\ndriver = {driver:?}\nconfig {{\n{config}}}\n\
         resources {{\ncpu = 10\nmemory = {memory}\n}}\n{extra}\n}}\n"
    )
}
