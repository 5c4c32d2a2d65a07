//! Whether a version may have changed data that an older one would then open.

use serde_json::Value;

use super::view::VersionView;
use crate::nomad::Version;
use crate::nomad::model::{Allocation, Group, Task};

/// `web has run over the volume pgdata`. An allocation that was updated in place runs what it ran before.
pub fn touched(view: &VersionView) -> Option<String> {
    let is_new = |allocation: &&Allocation| allocation.create_index >= view.target.first.job_modify_index;
    view.job.groups.iter().find_map(|group| {
        let has_run = view.ours(group).iter().copied().filter(is_new).any(Allocation::has_started);
        Some(format!("{} has run over {}", group.name, lasting_storage(group).filter(|_| has_run)?))
    })
}

/// Likewise for the versions between `to` and ours, which an earlier run may have left for that reason. One whose
/// allocations Nomad has collected is taken to have run. `versions` are newest first.
pub fn touched_since(to: u64, versions: &[Version], view: &VersionView) -> Option<String> {
    let destination = versions.iter().find(|one| one.job.version == to)?;
    versions.windows(2).find_map(|pair| {
        let (next, version) = (&pair[0].job, &pair[1]);
        let is_between = (to..view.target.first.version).contains(&version.job.version)
            && !version.is_same_release(destination);
        let span = version.job.job_modify_index..next.job_modify_index;
        version.job.groups.iter().filter(|group| is_between && group.count > 0).find_map(|group| {
            let all = view.snapshot.allocations.iter().filter(|one| one.group == group.name);
            let mut own = all.clone().filter(|one| span.contains(&one.create_index)).peekable();
            let may_be_collected =
                own.peek().is_none() && all.clone().all(|one| one.create_index >= span.end);
            let has_run = may_be_collected || own.any(Allocation::has_started);
            let storage = lasting_storage(group).filter(|_| has_run)?;
            Some(format!("{} of v{} has run over {storage}", group.name, version.job.version))
        })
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

/// A relative source is in the allocation's own folder, unless a volume driver takes it for a name. A socket
/// holds no data.
fn mounted_by_driver(task: &Task) -> Option<&str> {
    fn items(list: &Option<Value>) -> impl Iterator<Item = &Value> {
        list.iter().filter_map(Value::as_array).flatten()
    }
    let is_on_host = |source: &str| source.starts_with(['/', '$']) && !source.starts_with("${NOMAD_");
    let binds = items(&task.config.volumes).filter_map(|bind| {
        let mut parts = bind.as_str()?.split(':');
        let source = parts.next().filter(|source| is_on_host(source) || task.config.volume_driver.is_some());
        source.filter(|_| !parts.skip(1).flat_map(|options| options.split(',')).any(|option| option == "ro"))
    });
    let mounts = items(&task.config.mount).chain(items(&task.config.mounts)).filter_map(|mount| {
        let is_lasting = |source: &&str| mount["type"] != "bind" || is_on_host(source);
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
            (config(json!({"volumes": ["pg:/data"], "volume_driver": "local"})), Some("the volume pg")),
            (config(json!({"volumes": ["${meta.dir}/pg:/data"]})), Some("the volume ${meta.dir}/pg")),
            (config(json!({"volumes": ["${NOMAD_ALLOC_DIR}/a:/a"]})), None),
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
