//! Whether a version may have changed data that an older one would then open.

use serde_json::Value;

use super::view::VersionView;
use crate::nomad::model::{Allocation, Group, Task};

/// `web has run over the volume pgdata`. An allocation that was updated in place runs what it ran before.
pub fn touched(view: &VersionView) -> Option<String> {
    let is_new = |allocation: &&Allocation| allocation.create_index >= view.target.first.job_modify_index;
    view.job.groups.iter().find_map(|group| {
        let has_run = view.ours(group).iter().copied().filter(is_new).any(Allocation::has_started);
        Some(format!("{} has run over {}", group.name, lasting_storage(group).filter(|_| has_run)?))
    })
}

fn lasting_storage(group: &Group) -> Option<String> {
    let volume = group.volumes.values().find(|volume| !volume.read_only).map(|volume| volume.source.as_str());
    let disk = &group.ephemeral_disk;
    let volume = volume.or_else(|| group.tasks.iter().find_map(mounted_by_driver));
    volume
        .map(|name| format!("the volume {name}"))
        .or((disk.sticky || disk.migrate).then(|| "a sticky disk".into()))
}

/// A relative source is in the allocation's own folder, and a socket holds no data.
fn mounted_by_driver(task: &Task) -> Option<&str> {
    fn items(list: &Option<Value>) -> impl Iterator<Item = &Value> {
        list.iter().filter_map(Value::as_array).flatten()
    }
    let binds = items(&task.config.volumes).filter_map(|bind| {
        let mut parts = bind.as_str()?.split(':');
        let source = parts.next().filter(|source| source.starts_with('/'));
        source.filter(|_| !parts.skip(1).flat_map(|options| options.split(',')).any(|option| option == "ro"))
    });
    let mounts = items(&task.config.mount).chain(items(&task.config.mounts)).filter_map(|mount| {
        let is_lasting = |source: &&str| mount["type"] != "bind" || source.starts_with('/');
        mount["source"].as_str().filter(is_lasting).filter(|_| mount["readonly"] != true)
    });
    binds.chain(mounts).find(|source| !source.ends_with(".sock"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn storage_lasts_if_it_is_writable_and_outlives_the_allocation() {
        let config = |config: Value| json!({"Tasks": [{"Config": config}]});
        for (group, expected) in [
            (json!({"Volumes": {"a": {"Source": "pg"}}}), Some("the volume pg")),
            (json!({"Volumes": {"a": {"Source": "pg", "ReadOnly": true}}}), None),
            (json!({"EphemeralDisk": {"Sticky": true}}), Some("a sticky disk")),
            (config(json!({"volumes": ["local/a:/a", "/etc/b:/b:z,ro", "/run/docker.sock:/c"]})), None),
            (config(json!({"volumes": ["/srv/pg:/data"]})), Some("the volume /srv/pg")),
            (config(json!({"mount": [{"type": "volume", "source": "pg"}]})), Some("the volume pg")),
            (config(json!({"mount": [{"type": "bind", "source": "local"}, {"type": "tmpfs"}]})), None),
        ] {
            assert_eq!(
                lasting_storage(&serde_json::from_value(group.clone()).unwrap()).as_deref(),
                expected,
                "{group}"
            );
        }
    }
}
