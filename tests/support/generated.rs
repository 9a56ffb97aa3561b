//! A Go program with generated kinds: `tests/operator/roundtrip`, with types from `typegen`.

use std::process::Command;

use super::{Cluster, Folder, Proxy, Value, project, run, tool, unique};

pub(crate) struct Generated {
    pub(crate) program: String,
    seed: String,
    _folder: Folder,
}

impl Generated {
    /// `go` is a toolchain's command, with any variables that it needs.
    pub(crate) fn build(seed: u64, mut go: Command, flags: &[&str]) -> Self {
        let seed = seed.to_string();
        let folder = Folder::new();
        for file in ["main.go", "objects.go", "oracle.go"] {
            let source = std::fs::read(project("tests/operator/roundtrip").join(file));
            folder.write(file, source.unwrap());
        }
        let mut version = Command::new(go.get_program());
        version.arg("version").env_clear().env("GOENV", "off");
        let version = run(&mut version, "").expect_success();
        let embed = format!("-embed={}", version.contains("go1.27"));
        let kinds = run(tool("typegen").args(["-seed", &seed, &embed]), "").expect_success();
        folder.write("kinds.go", kinds);
        folder.write("go.mod", "module generated.test/v1\ngo 1.13\n");

        let program = folder.path("controller");
        go.current_dir(folder.path(""))
            .arg("build")
            .args(flags)
            .args(["-o", &program, "."]);
        run(&mut go, "").expect_success();
        Self {
            program,
            seed,
            _folder: folder,
        }
    }

    /// Returns the program's counts, and what it said of each mismatch.
    pub(crate) fn write_through(
        &self,
        cluster: &Cluster,
        proxy: &Proxy,
        writes: u64,
        flags: &[&str],
    ) -> (Value, String) {
        let mut command = Command::new(&self.program);
        command.args(["-direct", &cluster.url(), "-proxy", &proxy.url()]);
        command.args(["-ca", &proxy.bundle_with(cluster), "-seed", &self.seed]);
        command.args([
            "-group",
            &(unique("generated") + ".test"),
            "-writes",
            &writes.to_string(),
        ]);
        let ran = run(command.args(flags), "");
        let log = ran.err.clone();
        (serde_json::from_str(&ran.expect_success()).unwrap(), log)
    }
}
