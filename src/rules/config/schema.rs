//! What a JSON schema says of the texts in a rule, so that Helm refuses what the sidecar would.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::pointer::ESSENTIAL;
use super::{Pointer, Removable, ResourcePattern};

const POINTER: &str = "^(/([*]|([^/*~\u{a0}]|~[01])+))+$";

impl JsonSchema for ResourcePattern {
    fn schema_name() -> Cow<'static, str> {
        "ResourcePattern".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[-*a-z0-9]+([.][-*a-z0-9]+)*$"})
    }
}

impl JsonSchema for Removable {
    fn schema_name() -> Cow<'static, str> {
        "Removable".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": POINTER})
    }
}

impl JsonSchema for Pointer {
    fn schema_name() -> Cow<'static, str> {
        "Pointer".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let essential = ESSENTIAL.map(|path| match path {
            [top, key] => format!("^/{top}(/({key}|[*])(/|$)|$)|^/[*]/({key}|[*])$"),
            _ => format!("^/{}(/|$)|^/[*]$", path.join("/")),
        });
        json_schema!({"type": "string", "pattern": POINTER, "not": {"pattern": essential.join("|")}})
    }
}
