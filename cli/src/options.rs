//! The options that `tandem run` and `tandem sim` share.

use std::time::Duration;

use tandem_runtime::settings::STALL_TIMEOUT;

use crate::model::TimingOptions;

/// Unlike a host program on its own, a command should not wait for ever.
const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct RunOptions {
    /// Run FPGA kernels in another legal order, chosen by this number
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Fail the kernels when all have waited this long for the host or a file; 0 waits for ever [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = |text: &str| STALL_TIMEOUT.parse(text))]
    stall_timeout: Option<Duration>,
    /// Check kernels for every kind of mistake, and fail if any is found
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub timing: TimingOptions,
}

impl RunOptions {
    pub fn stall_timeout(&self) -> Duration {
        self.stall_timeout.or_else(|| STALL_TIMEOUT.given()).unwrap_or(DEFAULT_STALL_TIMEOUT)
    }
}
