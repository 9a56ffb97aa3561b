//! With the caller's types, what is stored differs from what was stored in exactly the changes that
//! Go made in memory.
//!
//! `TYPED_PROGRAMS` sets the programs of each run with generated types, and `TYPED_WRITES` the
//! writes of each program. `DIFFERENTIAL_SEED` is the first seed.
//!
//! `typegen` generates struct types with every tag option, and `roundtrip` changes their values in memory. What is
//! stored must change in exactly those ways. `oldclient` does the same for Deployments, in both encodings.

use crate::support::*;

fn generated_types(first_seed: u64, cache: &str, flags: &[&str]) {
    let writes = setting("TYPED_WRITES", 300);
    for program in 0..setting("TYPED_PROGRAMS", 1) {
        let seed = setting("DIFFERENTIAL_SEED", 1) + 2 * program + first_seed;
        let generated = Generated::build(seed, tool("go"), &[]);
        let proxy = cluster().proxy_with(&["--types", &generated.program, "--cache-bytes", cache]);
        let (seen, log) = generated.write_through(cluster(), &proxy, writes, flags);
        let [patches, repairs] = ["patch", "repair"]
            .map(|action| proxy.metric("updates_total", &format!("action={action}")));
        println!("seed {seed}: {seen}, {patches} patches, {repairs} repairs");

        assert_eq!(seen["Mismatches"], 0, "{log}");
        assert_eq!(
            proxy.metric("compared_writes_total", "types=fitted"),
            writes
        );
        assert!(patches > writes / 10 && repairs > writes / 10);
    }
}

#[test]
fn generated_types_cold() {
    generated_types(0, "0", &[]);
}

#[test]
fn generated_types_warm() {
    // Seed 4 has a pointer that is embedded in an embedded pointer.
    generated_types(3, "2Mi", &["-watch"]);
}

#[test]
fn without_types_the_oracle_finds_the_harm() {
    let generated = Generated::build(1, tool("go"), &[]);
    let (seen, _) = generated.write_through(cluster(), &cluster().proxy("types: ignore"), 100, &[]);
    assert_ne!(seen["Mismatches"], 0);
}

#[test]
fn an_old_client_in_both_encodings() {
    let writes = setting("TYPED_WRITES", 100);
    let mismatches = |flags: &[&str], writes: u64| {
        let proxy = cluster().proxy_as("operator", flags);
        let mut command = tool("old-client");
        command.args([
            "-direct",
            &cluster().kubeconfig("admin"),
            "-proxy",
            &proxy.kubeconfig(),
        ]);
        command.args([
            "-namespace",
            &cluster().space().name,
            "-writes",
            &writes.to_string(),
        ]);
        let ran = run(&mut command, "");
        let log = ran.err.clone();
        (yaml(&ran.expect_success())[0]["Mismatches"].clone(), log)
    };
    let (count, log) = mismatches(&["--types", &tool_path("old-client")], writes);
    assert_eq!(count, 0, "{log}");
    if cluster().minor_version() >= 30 {
        assert_ne!(
            mismatches(&["--config-text=types: ignore"], 20).0,
            0,
            "the control"
        );
    }
}
