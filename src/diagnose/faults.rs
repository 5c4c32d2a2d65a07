//! What each fault of a driver or of Vault is called, and what to do about it.

use crate::nomad::model::Fault;

/// To follow the task's name.
pub fn what(fault: Fault, image: Option<&str>) -> String {
    let image = image.unwrap_or("its image");
    match fault {
        Fault::NoSuchImage => format!("found no image {image}"),
        Fault::NoSuchImageOrLogin => format!("found no image {image}, or may not pull it"),
        Fault::RegistryLogin => format!("may not pull {image}"),
        Fault::RegistryUnreachable => format!("could not reach the registry of {image}"),
        Fault::RegistryRateLimit => format!("hit the registry's rate limit for {image}"),
        Fault::WrongArchitecture => "is not built for the node's architecture".into(),
        Fault::MissingCommand => "could not find its command".into(),
        Fault::MissingCniPlugin => "needs a CNI plugin that the node lacks".into(),
        Fault::VaultRole => "has no usable Vault role".into(),
        Fault::VaultSealed => "could not use Vault".into(),
        Fault::VaultUnreachable => "could not reach Vault".into(),
        Fault::VaultLogin => "could not log in to Vault".into(),
    }
}

pub fn hint(fault: Fault) -> &'static str {
    match fault {
        Fault::NoSuchImage => {
            "check the image's name and tag, and that it was pushed before the deploy; --preflight checks that first"
        }
        Fault::NoSuchImageOrLogin => {
            "check the image's name; if it is private, give the task an auth block; --preflight looks for it first"
        }
        Fault::RegistryLogin => {
            "the registry wants a valid login: check the task's auth block, or the node's Docker credentials; --preflight tries the login first"
        }
        Fault::RegistryUnreachable => {
            "check the registry's address, and that the node can resolve it, reach it and trust its certificate; --preflight asks it first"
        }
        Fault::RegistryRateLimit => {
            "log in to the registry with an auth block, or pull from a mirror; --preflight asks it first"
        }
        Fault::WrongArchitecture => {
            "build it for the node's architecture, or add a constraint on ${attr.cpu.arch}; a script needs a #! line"
        }
        Fault::MissingCommand => {
            "check that the command or entrypoint, and any interpreter that it names, is in the image or on the node"
        }
        Fault::MissingCniPlugin => "install the CNI plugins in the client's cni_path, and restart the client",
        Fault::VaultRole => {
            "create the role in Vault's auth method for Nomad, or correct `role` in the vault block"
        }
        Fault::VaultSealed => "unseal Vault, and deploy again",
        Fault::VaultUnreachable => {
            "check that Vault runs, and the `vault` address in the node's Nomad configuration"
        }
        Fault::VaultLogin => {
            "check that the Vault role accepts this job's identity, and has the policies that it asks for"
        }
    }
}
