//! Recognises a known operator in the manifests that install it.

use super::survey::LISTS;
use super::tree::Node;
use crate::kube::api::Resource;
use crate::rules::config::Preset;

/// The preset for a pod that runs a known operator's image.
pub(super) fn by_image(template: &Node) -> Option<Preset> {
    let containers = template.get("spec")?.list(LISTS[1]).iter();
    containers
        .filter_map(|container| container.text_at(&["image"]))
        .find_map(Preset::for_image)
}

/// The preset for the resource that a manifest defines, or lets its subjects update. That also finds
/// an operator whose image has been renamed.
pub(super) fn by_resource(manifest: &Node) -> Option<Preset> {
    match manifest.text_at(&["kind"])? {
        "List" => manifest.list("items").iter().find_map(by_resource),
        "CustomResourceDefinition" => {
            Preset::for_resource(&manifest.text_at(&["metadata", "name"])?.into())
        }
        "Role" | "ClusterRole" => manifest.list("rules").iter().find_map(by_rule),
        _ => None,
    }
}

fn by_rule(rule: &Node) -> Option<Preset> {
    texts(rule, "verbs").find(|verb| matches!(*verb, "update" | "*"))?;
    for group in texts(rule, "apiGroups") {
        for plural in texts(rule, "resources") {
            let resource = Resource {
                group: group.to_owned(),
                plural: plural.to_owned(),
            };
            if let Some(preset) = Preset::for_resource(&resource) {
                return Some(preset);
            }
        }
    }
    None
}

fn texts<'a>(parent: &'a Node, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    parent.list(key).iter().filter_map(|item| item.text_at(&[]))
}
