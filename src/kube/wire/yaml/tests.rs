use super::*;
use crate::kube::wire::json::Document;

/// The YAML with `"4000m"` at this pointer into its outline.
fn with_4000m(yaml: &str, pointer: &str) -> Option<String> {
    let outline = YamlOutline::of(yaml.as_bytes())?;
    let document = Document::parse(outline.json()).ok()?;
    let old = document.root().pointer(pointer)?;
    String::from_utf8(outline.replaced([(old, "\"4000m\"")])?).ok()
}

#[test]
fn one_scalar_changes_and_all_else_keeps_its_text() {
    let large = format!("spec: [{}, {{cpu: CPU}}]", "a".repeat(2 << 20));
    let commented = format!("spec:\n-\n-\n{}  cpu: CPU", "# a\n".repeat(500));
    for layout in [
        "spec:\n- {}\n- cpu: CPU\n  mode: 0644\n  on: yes\n",
        "--- # größe\r\nspec:\r\n  - é: |\r\n      a\r\n  - 1:\r\n    cpu:   CPU  # four\r\n",
        "\u{feff}spec: [[], {a: '{', cpu: CPU }]",
        "labels: &a {b: c}\nspec: [*a, {<<: *a, cpu: CPU}]",
        "spec: [{}, &unused {cpu: &too CPU}]",
        "spec:\n-\n- cpu:\n    CPU\n\n",
        "spec: [{}, {cpu: CPU}]\n---\nspec: [",
        &large,
        &commented,
    ] {
        for cpu in ["\"4\"", "'4'", "8Gi", "4", "!!str 4"] {
            let wanted = layout.replace("CPU", "\"4000m\"");
            let changed = with_4000m(&layout.replace("CPU", cpu), "/spec/1/cpu");
            assert!(changed == Some(wanted), "{cpu} in {layout:.80}");
        }
    }
}

#[test]
fn a_block_goes_with_its_header() {
    for block in ["|-\n  4", ">2- # four\r\n  4", "!!str |-\n\n  4"] {
        for rest in ["", "\n\nnext: 1\n", "\r\n"] {
            assert_eq!(
                with_4000m(&format!("cpu: {block}{rest}"), "/cpu"),
                Some(format!("cpu: \"4000m\"{rest}"))
            );
        }
    }
}

/// A row is `YAML | what changes | the result`.
#[test]
fn a_change_at_an_anchor_or_an_alias_reaches_no_second_place() {
    let table = r#"
        [&a '4', *a]                    | /0     | [&a "4000m", "4"]
        [&a '4', *a, *a]                | /1     | [&a '4', "4000m", *a]
        [!!str &a 4, *a]                | /0     | ["4000m", !!str "4"]
        [&a {c: 4, on: 0644}, *a]       | /0/c   | [&a {c: "4000m", on: 0644}, {c: 4,on: 0644}]
        [&a {c: 4, d: a b, e: }, *a]    | /1/c   | [&a {c: 4, d: a b, e: }, {c: "4000m",d: "a b",e: null}]
        [&a {c: 4}, {<<: *a, d: 1}]     | /1/<</c | [&a {c: 4}, {<<: {c: "4000m"}, d: 1}]
        [&a 4, &b [*a], *b]             | /1/0   | [&a 4, &b ["4000m"], [4]]
        [&a 4, &b [*a], *b]             | /0     | [&a "4000m", &b [4], *b]
    "#;
    for row in table.trim().lines() {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        assert_eq!(with_4000m(cells[0], cells[1]).as_deref(), Some(cells[2]));
    }
}

#[test]
fn a_plain_number_stays_a_number_unless_it_is_a_key() {
    let outline = YamlOutline::of(b"{1: [4, '4', !!str 4, 4m, true, 0644]}").unwrap();
    assert_eq!(outline.json, r#"{"1": [4,"4","4","4m",true,"0644"]}"#);
}

#[test]
fn merges_are_followed_at_any_depth() {
    let outline = YamlOutline::of(b"{<<: [{a: 1}, {<<: {b: 2}}], c: 3}").unwrap();
    let document = Document::parse(outline.json()).unwrap();
    let members = merged_members(document.root());
    let members = Vec::from_iter(members.iter().map(|(key, value)| (&**key, value.raw())));
    assert_eq!(members, [("a", "1"), ("b", "2"), ("c", "3")]);
}

#[test]
fn nothing_is_changed_in_doubt_or_past_the_limit() {
    let mut doubling = "cpu: &a0 '4'\n".to_owned();
    for n in 1..60 {
        doubling += &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1);
    }
    for yaml in [
        "{cpu: '4', cpu: '5'}",
        "{cpu: '4'",
        "&a {cpu: '4', again: *a}",
        &doubling,
    ] {
        assert_eq!(with_4000m(yaml, "/cpu"), None, "{yaml}");
    }
    assert_eq!(with_4000m(r#"[&a ['4', "a\Nb"], *a]"#, "/0/0"), None);
}
