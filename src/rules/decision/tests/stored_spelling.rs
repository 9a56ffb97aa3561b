//! How a patch or a status write gets the stored spellings.

use crate::kube::patch_kind::PatchKind;
use crate::kube::quantities::tests::quantities;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Document, replaced};
use crate::objects::{Value, yaml};
use crate::rules::decision::SentQuantities;

/// A row is `kind of write | body | the body that is sent in its place`.
#[test]
fn a_quantity_that_comes_back_as_it_was_shown_gets_its_stored_spelling() {
    let stored = "{spec: {cpu: 4000m, limits: {a: 1}, parts: [{name: a, cpu: 1000m}, {name: b, cpu: 2000m}]}, status: {cpu: 3000m}}";
    let table = "
        merge  | {spec: {cpu: '4', limits: {a: '1'}, text: '4'}} | {spec: {cpu: 4000m, limits: {a: 1}, text: '4'}}
        merge  | {spec: {cpu: '5', limits: {b: '1'}}}             |
        merge  | {spec: {cpu: 4000m}}                             |
        merge  | {spec: {parts: [{name: b, cpu: '2'}, {name: c, cpu: '1'}]}} | {spec: {parts: [{name: b, cpu: 2000m}, {name: c, cpu: '1'}]}}
        status | {spec: {cpu: '4'}, status: {cpu: '3'}}           | {spec: {cpu: '4'}, status: {cpu: 3000m}}
        json   | [{op: test, path: /spec/cpu, value: '4'}]        | [{op: test, path: /spec/cpu, value: 4000m}]
        json   | [{op: add, path: /spec/limits, value: {a: '1'}}] | [{op: add, path: /spec/limits, value: {a: 1}}]
        json   | [{op: replace, path: /spec/parts/0/cpu, value: '2'}] | [{op: replace, path: /spec/parts/0/cpu, value: 2000m}]
        json   | [{op: add, path: /spec/parts/-, value: {name: c, cpu: '2'}}] |
    ";
    let stored = yaml(stored)[0].to_string();
    let stored = Document::parse(stored.as_bytes()).unwrap();
    for row in table.trim().lines() {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let body = yaml(cells[1])[0].to_string();
        let body = Document::parse(body.as_bytes()).unwrap();
        let sent = SentQuantities {
            quantities: &quantities("Thing", "v1"),
            body: body.root(),
            patch: (cells[0] == "json").then_some(PatchKind::Json),
            is_status: cells[0] == "status",
            is_yaml: false,
        };
        assert!(sent.has_any(), "{row}");
        let parts = sent.restorations(stored.root(), SchemaPlace::Unknown);
        let restored = (!parts.is_empty()).then(|| replaced(body.root().raw().as_bytes(), parts));
        assert_eq!(
            restored.map(|text| serde_json::from_slice::<Value>(&text).unwrap()),
            yaml(cells[2]).pop(),
            "{row}"
        );
    }
}
