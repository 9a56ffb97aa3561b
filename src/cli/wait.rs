//! `putpatch wait`.

use std::time::{Duration, Instant};

use super::CommandError;
use super::admin_client::Admin;

/// Wait until a putpatch is ready, as a postStart hook or in a script
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  putpatch serve & putpatch wait && ./my-operator")]
pub(super) struct Wait {
    #[command(flatten)]
    admin: Admin,
    /// Give up after this long
    #[arg(long, env = "PUTPATCH_TIMEOUT", value_name = "TIME", default_value = "30s", value_parser = super::flags::time)]
    timeout: Duration,
}

impl Wait {
    pub(super) fn run(self) -> Result<(), CommandError> {
        let started = Instant::now();
        super::block_on(1, async {
            loop {
                match self.admin.get("/readyz").await {
                    Err(_) if started.elapsed() < self.timeout => {
                        tokio::time::sleep(Duration::from_millis(50)).await
                    }
                    result => return Ok(result.map(drop)?),
                }
            }
        })
    }
}
