//! `reclaim --yes` on generated objects, whose controller has mixed noise with edits.

use crate::support::*;

/// What can become of one value of a step.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Untouched,
    Noise,
    /// A change by the controller, or one in the manifest that has not been applied.
    Meant,
}

/// One value at each stage. Null is an absent one.
struct Story {
    key: &'static str,
    applied: Value,
    written: Value,
    pending: Value,
    fate: Fate,
}

fn story(key: &'static str, [applied, written, pending]: [Value; 3], fate: Fate) -> Story {
    Story {
        key,
        applied,
        written,
        pending,
        fate,
    }
}

fn generate(random: &mut fastrand::Rng) -> [Story; 3] {
    let n = random.u32(1..50);
    let millis = json!(format!("{n}000m"));
    let cpu = match random.u8(..8) {
        0 => story(
            "cpu",
            [millis.clone(), json!(format!("{}", n + 1)), millis],
            Fate::Meant,
        ),
        1 => story(
            "cpu",
            [millis, json!(n.to_string()), json!("99000m")],
            Fate::Meant,
        ),
        2 => story(
            "cpu",
            [millis.clone(), millis.clone(), millis],
            Fate::Untouched,
        ),
        _ => story(
            "cpu",
            [millis.clone(), json!(n.to_string()), millis],
            Fate::Noise,
        ),
    };
    let weight = match random.u8(..10) {
        0 => story("weight", [json!(0), Value::Null, json!(0)], Fate::Meant),
        1 => story("weight", [Value::Null, json!(0), Value::Null], Fate::Meant),
        2 => story("weight", [Value::Null, Value::Null, json!(0)], Fate::Meant),
        _ => story("weight", [json!(n), json!(n), json!(n)], Fate::Untouched),
    };
    let version = match random.u8(..10) {
        0 => story(
            "version",
            [json!("1.0"), json!("1"), json!("1.0")],
            Fate::Meant,
        ),
        1 => story(
            "version",
            [json!("1"), Value::Null, json!("1")],
            Fate::Meant,
        ),
        2 => story(
            "version",
            [Value::Null, Value::Null, json!("2")],
            Fate::Meant,
        ),
        _ => story(
            "version",
            [json!("1"), json!("1"), json!("1")],
            Fate::Untouched,
        ),
    };
    [cpu, weight, version]
}

/// The same values in an atomic list, in a keyed list and in a map. One element's key is empty.
fn manifest(name: &str, stories: &[[Story; 3]; 3], stage: fn(&Story) -> &Value) -> Value {
    let [mut step, mut tier, mut package] = [json!({}), json!({"name": ""}), json!({})];
    for (element, stories) in [&mut step, &mut tier, &mut package]
        .into_iter()
        .zip(stories)
    {
        for story in stories.iter().filter(|story| !stage(story).is_null()) {
            element[story.key] = stage(story).clone();
        }
    }
    let spec = json!({"steps": [step], "tiers": [tier], "packages": {"a": package}});
    json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn differential_every_edit_stays_and_nothing_pending_is_applied() {
    let space = cluster().space();
    let cases = std::env::var("DIFFERENTIAL_WRITES").map_or(150, |count| count.parse().unwrap());
    let seed = std::env::var("DIFFERENTIAL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);

    let mut all = Vec::new();
    let mut pending = String::new();
    for case in 0..cases {
        let stories = [0; 3].map(|_| generate(&mut random));
        let name = format!("w{case}");
        let path = format!("{}/{name}", space.widgets());
        let applied = manifest(&name, &stories, |story| &story.applied);
        let mut written = space.apply(&path, &applied).expect_success();
        written["spec"] = manifest(&name, &stories, |story| &story.written)["spec"].take();
        let before = cluster()
            .admin
            .user("operator")
            .put(&path, &written)
            .expect_success();
        pending += &format!(
            "---\n{}\n",
            manifest(&name, &stories, |story| &story.pending)
        );
        all.push((path, stories, before));
    }

    let mut reclaim = putpatch();
    reclaim.args([
        "reclaim",
        "--yes",
        "-f",
        "-",
        "-n",
        &space.name,
        "--kubeconfig",
    ]);
    run(reclaim.arg(cluster().kubeconfig("admin")), pending).expect_success();

    let mut given_back = 0;
    for (path, stories, before) in all {
        let after = space.get(&path);
        for (pointer, stories) in ["/spec/steps/0", "/spec/tiers/0", "/spec/packages/a"]
            .iter()
            .zip(stories)
        {
            // An atomic list is given back whole, or not at all.
            let is_held =
                pointer.contains("steps") && stories.iter().any(|story| story.fate == Fate::Meant);
            for story in stories {
                let mut wanted = &before.pointer(pointer).unwrap()[story.key];
                if story.fate == Fate::Noise && !is_held {
                    wanted = &story.applied;
                    given_back += 1;
                }
                let found = &after.pointer(pointer).unwrap()[story.key];
                assert_eq!(found, wanted, "{path} {pointer}/{}", story.key);
            }
        }
    }
    assert!(given_back > cases, "{given_back}");
}

#[test]
fn a_list_whose_token_expires_goes_on_to_its_end() {
    let own = Cluster::start(&["--etcd-compaction-interval=100ms", "--watch-cache=false"]);
    let space = own.space();
    let mut manifests = String::new();
    for case in 0..210 {
        let manifest = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": format!("w{case}")}, "spec": {"cpuLimit": "4000m"}});
        let (path, _) = space.create("legacy.test/v1", "Widget", manifest.clone());
        own.admin.merge(
            &format!("{path}?fieldManager=operator"),
            json!({"spec": {"cpuLimit": "4"}}),
        );
        manifests += &format!("---\n{manifest}\n");
    }

    let mut reclaim = putpatch();
    reclaim.args([
        "reclaim",
        "--yes",
        "-f",
        "-",
        "-n",
        &space.name,
        "--kubeconfig",
    ]);
    reclaim
        .arg(own.kubeconfig("operator"))
        .args(["--field-manager", "gitops"]);
    let told = run(&mut reclaim, manifests).expect_success();
    assert_eq!(told.matches("gave 1 field back").count(), 210);
    let lists = own.audit(&space.widgets());
    assert!(
        lists
            .iter()
            .any(|event| event["responseStatus"]["code"] == 410)
    );
}

#[test]
fn any_text_survives() {
    let space = cluster().space();
    let text: String = ('\0'..'\u{a1}')
        .chain("\u{2028}\u{2029}\u{feff}\u{ffff}\u{1f600}".chars())
        .collect();
    let manifest = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": "w", "annotations": {"note": text}}, "spec": {"cpuLimit": "4000m"}});
    // The server reads an apply as YAML.
    let escaped = |c: char| {
        if ('\u{7f}'..='\u{ffff}').contains(&c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    let body: String = manifest.to_string().chars().map(escaped).collect();
    let path = format!("{}/w", space.widgets());
    let applier = cluster()
        .admin
        .with("content-type", "application/apply-patch+yaml");
    let read = applier
        .call("PATCH", &format!("{path}?fieldManager=helm"), body.clone())
        .expect_success();
    let respelled = edited(&read, json!({"/spec/cpuLimit": "4"}));
    cluster()
        .admin
        .user("operator")
        .put(&path, &respelled)
        .expect_success();

    let mut reclaim = putpatch();
    reclaim.args([
        "reclaim",
        "--yes",
        "-f",
        "-",
        "-n",
        &space.name,
        "--kubeconfig",
        &cluster().kubeconfig("admin"),
    ]);
    run(&mut reclaim, body).expect_success();
    let after = space.get(&path);
    assert_eq!(
        (&after["spec"], &after["metadata"]["annotations"]["note"]),
        (&read["spec"], &json!(text))
    );
}
