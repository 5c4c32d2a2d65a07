//! Why the scheduler passed over nodes, from the texts under which it counts them.

use super::evaluation::Shortage;

/// What ruled a node out. Nomad lists all of these as constraints, and most are not the jobspec's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Driver,
    HostVolume,
    CsiVolume,
    CsiVolumeInUse,
    CsiPlugin,
    Device,
    HostNetwork,
    /// The node cannot make the kind of network that the group asks for.
    NetworkMode,
    CniPlugin,
    Consul,
    Vault,
    SecretsPlugin,
    NomadClient,
    Constraint,
}

/// What a node that the job is meant for has run out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhaustion {
    Port,
    DynamicPorts,
    HostNetwork,
    VolumeWriter,
    Device,
    AllocationLimit,
    Resource,
}

/// How each of Nomad's texts starts. The attributes are those on which it adds constraints of its own.
const FILTERS: &[(&str, Filter)] = &[
    ("missing drivers", Filter::Driver),
    ("missing compatible host volumes", Filter::HostVolume),
    ("missing CSI", Filter::CsiVolume),
    ("CSI volume", Filter::CsiVolume),
    ("did not meet topology", Filter::CsiVolume),
    ("CSI plugin", Filter::CsiPlugin),
    ("missing devices", Filter::Device),
    ("missing host network", Filter::HostNetwork),
    ("invalid host network", Filter::HostNetwork),
    ("missing network", Filter::NetworkMode),
    ("missing secrets provider", Filter::SecretsPlugin),
    ("${attr.plugins.secrets.", Filter::SecretsPlugin),
    ("${attr.plugins.cni.version.", Filter::CniPlugin),
    ("${attr.nomad.version}", Filter::NomadClient),
    ("${attr.nomad.service_discovery}", Filter::NomadClient),
];

impl Filter {
    fn of(text: &str) -> Self {
        let attribute = text.split(' ').next().unwrap_or_default();
        let is_version_of =
            |product: &str| attribute.starts_with(product) && attribute.ends_with(".version}");
        if is_version_of("${attr.consul.") {
            return Self::Consul;
        }
        if is_version_of("${attr.vault.") {
            return Self::Vault;
        }
        if text.starts_with("CSI volume") && text.contains("exhausted its available") {
            return Self::CsiVolumeInUse;
        }
        FILTERS
            .iter()
            .find(|(start, _)| text.starts_with(start))
            .map_or(Self::Constraint, |(_, filter)| *filter)
    }
}

impl Exhaustion {
    pub fn of(dimension: &str) -> Self {
        if dimension.contains("dynamic port selection failed") {
            Self::DynamicPorts
        } else if dimension.contains("no addresses available") {
            Self::HostNetwork
        } else if dimension.starts_with("network") || dimension.contains("port collision") {
            Self::Port
        } else if dimension.contains("host volume") {
            Self::VolumeWriter
        } else if dimension.starts_with("device") {
            Self::Device
        } else if dimension.starts_with("max allocation") {
            Self::AllocationLimit
        } else {
            Self::Resource
        }
    }
}

impl Shortage {
    /// Some node was ruled out for what it lacks, such as a driver, and not by a constraint of the jobspec's.
    pub fn is_lack(&self) -> bool {
        self.filters().iter().any(|(filter, ..)| *filter != Filter::Constraint)
    }

    /// Each filter, with Nomad's text for it and the number of nodes that it ruled out.
    pub fn filters(&self) -> Vec<(Filter, &str, usize)> {
        // Nomad remembers that a class of nodes failed a constraint, and gives this for the rest of the class.
        const SAME_CLASS: &str = "computed class ineligible";
        let mut filters = Vec::new();
        for (text, &nodes) in &self.constraint_filtered {
            if text != SAME_CLASS {
                filters.push((Filter::of(text), text.as_str(), nodes));
            }
        }
        if let [(_, _, nodes)] = &mut filters[..] {
            *nodes = nodes.saturating_add(self.constraint_filtered.get(SAME_CLASS).copied().unwrap_or(0));
        }
        filters
    }
}
