//! Which stored element of a list a sent one is compared with.

use super::json::check;
use super::*;
use crate::kube::go_types::GoPlace;
use crate::rules::decision::likeness::likeness;

#[test]
fn a_rule_names_an_index_only_for_an_element_that_has_not_moved() {
    check(
        "
        tiers: [{name: a, weight: 1}] | tiers: [{name: a, weight: 2}]            | ignore: [/spec/tiers/0/weight] | rule          | patch noop
        tiers: [{name: a, weight: 1}] | tiers: [{name: b}, {name: a, weight: 2}] | ignore: [/spec/tiers/1/weight] | added changed | forward edit
        ",
    );
}

#[test]
fn a_guessed_pair_is_restored_only_while_its_list_has_no_edit() {
    check(
        "
        steps: [{weight: 0}]           | steps: [{}], image: b          | empties: drop | added empty_vanishes | repair edit | steps: [{weight: 0}], image: b
        steps: [{name: '', weight: 0}] | steps: [{name: b}, {name: ''}] | empties: drop | changed empty_vanishes added | forward edit
        ",
    );
}

fn likeness_of(value: &Value) -> u64 {
    let text = value.to_string();
    let document = Document::parse(text.as_bytes()).unwrap();
    likeness(document.root(), GoPlace::Unknown, &[])
}

#[test]
fn elements_are_alike_if_they_differ_only_in_what_may_be_noise() {
    let cases = [
        (json!({"cpus": ["4000m"]}), json!({"cpus": ["4"]}), true),
        (json!({"a": 1, "on": false}), json!({"a": 1}), true),
        (json!({"a": 1, "text": ""}), json!({"a": 1}), true),
        (json!({"a": 1, "on": true}), json!({"a": 1}), false),
        (
            json!({"args": ["a", "b"]}),
            json!({"args": ["b", "a"]}),
            false,
        ),
    ];
    for (a, b, is_alike) in cases {
        assert_eq!(likeness_of(&a) == likeness_of(&b), is_alike, "{a} {b}");
    }
}

#[test]
fn a_rule_that_cannot_be_placed_is_said_to_be_passed() {
    let stored = widget(json!({"steps": [{"weight": 1, "cpu": 1}]}));
    let sent = widget(json!({"steps": [{"weight": 9, "cpu": 2}, {"cpu": 3}]}));
    assert!(judge(&stored, &sent, "ignore: [/spec/steps/*/weight]").sends_ignored_change());
}
