//! The `podfit` command.

mod allocator;

use std::process::ExitCode;

fn main() -> ExitCode {
    podfit::run_command(std::env::args_os()).into()
}
