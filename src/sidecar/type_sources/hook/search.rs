//! Keeps a hook's output in step with the programs that its container runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::problem_file;
use super::process::{self, ExecutableContent, ExecutableId, Process};
use crate::files::{FileError, write_atomically};
use crate::kube::go_types::saved;

/// A controller takes longer than this from its start to its first write.
const POLL: Duration = Duration::from_millis(50);
const MAX_EXECUTABLES: usize = 64;
const FORBIDDEN: &str = "the hook may not read the main process's executable, as happens if that is setuid or has file capabilities";

pub(super) struct Search {
    output: PathBuf,
    /// Each executable that has been read.
    known: HashMap<ExecutableId, ExecutableContent>,
    /// Those that the output was last written for. `None` while there is no output.
    published: Option<Vec<ExecutableId>>,
}

impl Search {
    pub(super) fn new(output: &Path) -> Self {
        Self {
            output: output.to_owned(),
            known: HashMap::new(),
            published: None,
        }
    }

    /// Says whether it has ended early, because the main process is a Go program with kinds.
    pub(super) fn go_on_for(mut self, limit: Duration) -> Result<bool, FileError> {
        let started = Instant::now();
        loop {
            let running = process::neighbours();
            self.read_new(&running);
            self.publish(&running)?;

            let main = running.first().map(|main| &self.known[&main.executable]);
            if let Some(ExecutableContent::Types(_)) = main {
                return Ok(true);
            }
            if started.elapsed() > limit || !self.output.exists() {
                return Ok(false);
            }
            std::thread::sleep(POLL);
        }
    }

    fn read_new(&mut self, running: &[Process]) {
        if self.known.len() > MAX_EXECUTABLES {
            self.known
                .retain(|known, _| running.iter().any(|process| process.executable == *known));
        }
        for process in running {
            if !self.known.contains_key(&process.executable) {
                // This may be the controller, whose writes must not be judged by another program's types.
                std::fs::remove_file(&self.output).ok();
                self.published = None;
                self.known
                    .insert(process.executable.clone(), process.read());
            }
        }
    }

    /// Writes the output also if there is no Go program, since the sidecar waits for it.
    fn publish(&mut self, running: &[Process]) -> Result<(), FileError> {
        let mut executables = Vec::new();
        let mut programs = Vec::new();
        let mut problem = None;
        for (at, process) in running.iter().enumerate() {
            match &self.known[&process.executable] {
                _ if executables.contains(&process.executable) => continue,
                ExecutableContent::Types(program) => programs.push(program),
                ExecutableContent::Unreadable(cause) => problem = Some(cause.as_str()),
                // Any other may well be a worker of some server that is no controller.
                ExecutableContent::Forbidden if at == 0 => problem = Some(FORBIDDEN),
                ExecutableContent::Forbidden | ExecutableContent::NoController => continue,
            }
            executables.push(process.executable.clone());
        }
        if self.published.as_ref() == Some(&executables) {
            return Ok(());
        }

        let problem_file = problem_file(&self.output);
        match problem {
            Some(problem) => write_atomically(&problem_file, problem, 0o644)?,
            None => drop(std::fs::remove_file(problem_file)),
        }
        let text = saved::write(programs.into_iter())
            .map_err(|error| FileError::content(&self.output, error))?;
        write_atomically(&self.output, &text, 0o644)?;
        self.published = Some(executables);
        Ok(())
    }
}
