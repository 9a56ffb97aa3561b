use crate::kube::api::Resource;
use crate::kube::user_files::text::decode;
use crate::rules::config::{Config, Empties, Mode, Rebase, Settings};

fn settings(config: &Config, name: &str) -> Settings {
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    config.settings(&Resource {
        group: group.into(),
        plural: plural.into(),
    })
}

#[test]
fn exact_names_override_patterns_and_ignore_lists_add_up() {
    let config = Config::parse(
        "
        empties: keep
        resources:
          - {resource: federatedsecrets.types.kubefed.io, rebase: never, ignore: [/spec/a]}
          - {resource: 'federated*.types.kubefed.io', rebase: always, ignore: [/spec/b]}
          - {resource: secrets, mode: off}
        ",
    )
    .unwrap();
    let exact = settings(&config, "federatedsecrets.types.kubefed.io");
    assert_eq!(
        (exact.rebase, exact.empties, exact.ignore.len()),
        (Rebase::Never, Empties::Keep, 2)
    );
    assert_eq!(
        settings(&config, "federatedjobs.types.kubefed.io").rebase,
        Rebase::Always
    );
    assert_eq!(
        settings(&config, "federatedtypeconfigs.core.kubefed.io").rebase,
        Rebase::Auto
    );
    assert_eq!(
        [
            settings(&config, "secrets").mode,
            settings(&config, "secrets.example.com").mode
        ],
        [Mode::Off, Mode::Rewrite]
    );
}

#[test]
fn the_observe_flag_overrules_resources() {
    let mut config =
        Config::parse("{mode: observe, resources: [{resource: pods, mode: rewrite}, {resource: secrets, mode: off}]}")
            .unwrap();
    assert_eq!(settings(&config, "pods").mode, Mode::Rewrite);
    config.set_mode(Mode::Observe);
    assert_eq!(
        [
            settings(&config, "pods").mode,
            settings(&config, "secrets").mode
        ],
        [Mode::Observe, Mode::Off]
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "empties: drop\nresources:\n  - resource: pods\n    ignore: [/spec/a]\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<_>>()
    };
    let forms = [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}# rules\n---\n{clean}---\n# nothing more\n").into(),
        "\u{feff}{\n\t\"empties\": \"drop\",\n\t\"resources\": [{\"resource\": \"pods\", \"ignore\": [\"\\/spec\\/a\"]}]\n}".into(),
        "empties: 'drop'\nresources:\n  - <<: &base {ignore: [/spec/a]}\n    resource: pods # core".into(),
        "# a // b\n{\"empties\": \"drop\", # c\n\"resources\": [{\"resource\": \"pods\", \"ignore\": [/spec/a]}]}".into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for form in forms {
        let text = decode(&form).unwrap();
        assert_eq!(
            Config::parse(&text).unwrap(),
            Config::parse(clean).unwrap(),
            "{text}"
        );
    }
    for empty in ["", "# nothing\n", "---\n", "resources:\n"] {
        assert_eq!(
            Config::parse(empty).unwrap(),
            Config::default(),
            "{empty:?}"
        );
    }
}

#[test]
fn mistakes_are_named_with_their_place() {
    let cases: [(&str, &[&str]); 13] = [
        (
            "mode: rewrite\nemptys: keep",
            &["line 2", "emptys", "empties"],
        ),
        (
            "rebase: sometimes",
            &["line 1", "sometimes", "finalizers", "never", "always"],
        ),
        (
            "resources:\n- resource: pods\n  ignores: []",
            &["line 3", "ignores"],
        ),
        (
            "resources:\n- resource: pods\n  ignore: [spec.image]",
            &["line 3", "spec.image", "JSON pointer"],
        ),
        (
            "resources:\n- resource: pods\n  ignore: [/metadata]",
            &["cannot be ignored"],
        ),
        (
            "resources:\n- resource: pods\n  ignore: [/metadata/finalizers/0]",
            &["cannot be ignored"],
        ),
        (
            "resources:\n- resource: Widget",
            &["line 2", "lower-case plural"],
        ),
        ("mode: off\nmode: rewrite", &["line 2", "duplicate"]),
        ("mode: off\n---\nmode: rewrite", &["2 YAML documents"]),
        ("// note\n{}", &["line 1 has a // comment"]),
        (
            "{\"mode\": \"off\", // note\n\"send\": \"put\"}",
            &["line 1 has a // comment"],
        ),
        ("{}\n/* note */", &["line 2 has a /* comment"]),
        (
            "# a\n---\n{\"mode\": \"off\", # b\n// c\n\"send\": \"put\"}",
            &["line 4 has a // comment"],
        ),
    ];
    for (text, words) in cases {
        let error = Config::parse(text).unwrap_err().to_string();
        assert!(
            words.iter().all(|word| error.contains(word)),
            "{text:?} gave: {error}"
        );
    }
}

#[test]
fn the_default_file_states_the_defaults() {
    let text = include_str!("../../../config/default.yaml");
    assert_eq!(Config::parse(text).unwrap(), Config::default());
}

#[test]
fn a_no_break_space_is_named_wherever_it_would_change_the_meaning() {
    let rule = "resources:\n  - resource: a.io\n    ignore: [/a]";
    for (text, line) in [
        ("mode:~observe".to_owned(), 1),
        (rule.replace("  ", "~~"), 2),
        (rule.replace("- ", "-~"), 2),
        (rule.replace("/a]", "/a~]"), 3),
        ("{\"send\": \"put\",\n\"mode\":~\"off\"}".to_owned(), 2),
    ] {
        let error = Config::parse(&text.replace('~', "\u{a0}"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with(&format!("line {line} has a no-break space")),
            "{text}: {error}"
        );
    }
    assert!(Config::parse(&format!("{rule} # 5\u{a0}min")).is_ok());
}
