//! Quantities and durations, against what Go makes of them.

use putpatch::kube::scalar::{duration, quantity};

use crate::support::*;

/// Inputs with what apimachinery or Go makes of them.
fn vectors(kind: &str) -> Vec<(String, Option<String>)> {
    let all = run(&mut tool("vectors"), "").expect_success();
    let cases = all.lines().filter_map(|line| {
        line.strip_prefix(kind)?
            .strip_prefix('\t')?
            .split_once('\t')
    });
    let cases: Vec<_> = cases
        .map(|(text, result)| {
            (
                text.to_owned(),
                (result != "error").then(|| result.to_owned()),
            )
        })
        .collect();
    assert!(cases.iter().filter(|(_, result)| result.is_some()).count() > 5000);
    cases
}

#[test]
fn quantities_equal_apimachinerys() {
    const MOST: u128 = i64::MAX as u128 * 1_000_000_000;
    for (text, theirs) in vectors("quantity") {
        let has_digit = text
            .trim_start_matches(['+', '-', '.'])
            .starts_with(|c: char| c.is_ascii_digit());
        // A binary quantity at the limit was capped there.
        let in_range = |nanos: &i128| {
            nanos.unsigned_abs() < MOST || nanos.unsigned_abs() == MOST && !text.ends_with('i')
        };
        let wanted = theirs
            .and_then(|nanos| nanos.parse::<i128>().ok())
            .filter(|nanos| has_digit && in_range(nanos));
        assert_eq!(quantity::nanos(&text), wanted, "{text:?}");
    }
}

#[test]
fn quantities_are_spelled_as_apimachinery_spells_them() {
    for (text, theirs) in vectors("spelling") {
        if quantity::nanos(&text).is_some() {
            assert_eq!(quantity::as_go_writes(&text), theirs, "{text:?}");
        }
    }
}

#[test]
fn durations_equal_gos() {
    for (text, theirs) in vectors("duration") {
        assert_eq!(
            duration::parse(&text).map(duration::format),
            theirs,
            "{text:?}"
        );
    }
}
