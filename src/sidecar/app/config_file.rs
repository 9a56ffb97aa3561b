//! Reads the `--config` file, at the start and again whenever it changes.
//!
//! The file is read once a second. That sees every way of replacing it, also the kubelet's, which
//! moves a link above the file: <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/volume/util/atomic_writer.go>.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;

use crate::files::{FileError, MAX_CONFIG_BYTES, read_small_text};
use crate::kube::user_files::text;
use crate::rules::config::{Config, Mode, Preset};
use crate::sidecar::proxy::Proxy;

const INTERVAL: Duration = Duration::from_secs(1);

/// A file's text, or why it cannot be read.
type FileText = Result<String, String>;

/// A config file that is followed.
pub(crate) struct ConfigFile {
    path: PathBuf,
    preset: Option<Preset>,
    /// What was last acted on.
    known: FileText,
    /// Why the file could not be used at the start, if putpatch started all the same.
    first_error: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("it holds no settings, and may have been cut off; for the defaults, write {{}} in it")]
struct Emptied;

impl ConfigFile {
    /// Reads the file for the first time.
    ///
    /// With `observes_if_bad`, a file that is missing or bad gives observe mode and no error. A sidecar
    /// that did not start would cut its controller off.
    pub(crate) fn open(
        path: PathBuf,
        preset: Option<Preset>,
        observes_if_bad: bool,
    ) -> Result<(Self, Config), FileError> {
        let text = read_small_text(&path, MAX_CONFIG_BYTES);
        let mut file = Self {
            known: text.as_ref().cloned().map_err(ToString::to_string),
            path,
            preset,
            first_error: None,
        };
        match text.and_then(|text| file.parse(&text, observes_if_bad)) {
            Ok(config) => Ok((file, config)),
            Err(error) if observes_if_bad => {
                file.first_error = Some(error.to_string());
                let observing = Config {
                    mode: Mode::Observe,
                    ..Config::default()
                };
                Ok((file, observing))
            }
            Err(error) => Err(error),
        }
    }

    /// A pipe, as in `--config <(command)`, can be read only once.
    pub(crate) fn can_be_followed(&self) -> bool {
        self.path.is_file() || self.first_error.is_some()
    }

    /// `failing-command > FILE` leaves a file without a document, and the defaults would switch rewriting on.
    /// Only a person who starts putpatch by hand may mean that.
    fn parse(&self, text: &str, needs_document: bool) -> Result<Config, FileError> {
        if needs_document && text::documents::<IgnoredAny>(text).is_ok_and(|all| all.is_empty()) {
            return Err(FileError::content(&self.path, Emptied));
        }
        let config = Config::parse(text).and_then(|config| config.with_preset(self.preset));
        config.map_err(|error| FileError::content(&self.path, error))
    }

    /// Puts each good version in force, for as long as the proxy runs.
    pub(super) async fn follow(mut self, proxy: Arc<Proxy>) {
        if let Some(error) = self.first_error.take() {
            tracing::warn!(
                error,
                "the config file cannot be used; observing until it is mended"
            );
            proxy.telemetry.config_refused();
        }

        let mut last_read = self.known.clone();
        loop {
            tokio::time::sleep(INTERVAL).await;
            let content = self.read().await;
            // Half of a file can be a valid config. So a text counts once it has been read twice.
            if content == last_read && content != self.known {
                self.known = content.clone();
                self.apply(&proxy);
            }
            last_read = content;
        }
    }

    /// Reads on another thread, so that a slow disk holds up no request.
    async fn read(&self) -> FileText {
        let path = self.path.clone();
        match tokio::task::spawn_blocking(move || read_small_text(&path, MAX_CONFIG_BYTES)).await {
            Ok(text) => text.map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        }
    }

    fn apply(&self, proxy: &Proxy) {
        match self.next_version() {
            Ok(config) => {
                proxy.config.replace(config);
                proxy.telemetry.config_reloaded();
                let mode = proxy.config.in_force().mode;
                tracing::info!(file = %self.path.display(), %mode, "the changed config file is in force");
            }
            Err(error) => {
                proxy.telemetry.config_refused();
                tracing::warn!(
                    error,
                    "the changed config file cannot be used; keeping the settings as they were"
                );
            }
        }
    }

    fn next_version(&self) -> Result<Config, String> {
        let text = self.known.clone()?;
        self.parse(&text, true).map_err(|error| error.to_string())
    }
}
