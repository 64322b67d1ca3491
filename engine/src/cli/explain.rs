//! `podfit explain`.

use clap::Args;

use super::{Answer, Input, Session};
use crate::error::Result;

/// Why does a pod go there, or why nowhere?
#[derive(Args)]
#[command(after_help = "\
Tables: nodes, victims, fixes.

Example:
  podfit explain dump.json release.yaml --pod shop/web-3")]
pub struct Explain {
    #[command(flatten)]
    input: Input,
    /// The pod, as `place` names it
    #[arg(long, value_name = "NS/NAME")]
    pod: String,
}

impl Explain {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let pod = self.input.qualified(self.pod);
        Ok(self.input.load(session)?.explain(&pod)?.into())
    }
}
