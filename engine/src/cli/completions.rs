//! `podfit completions`.

use clap::{Args, Command};
use clap_complete::Shell;

use super::Answer;

/// Print a script that completes podfit's arguments in a shell
#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(podfit completions bash)
  podfit completions fish > ~/.config/fish/completions/podfit.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: Command) -> Answer {
        // The generator panics if a write fails, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "podfit", &mut script);
        Answer::Text(Box::new(move |out| out.write_all(&script)))
    }
}
