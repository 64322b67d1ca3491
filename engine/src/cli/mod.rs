//! The command: arguments, progress and exit codes. Each subcommand has a file here.

mod audit;
mod capacity;
mod completions;
mod datasets;
mod destinations;
mod explain;
mod input;
mod nodes;
mod output;
mod place;
mod planning;
mod session;
mod simulate;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use input::{Input, words};
use output::{Answer, Output};
use session::{Session, complain};

use crate::error::{ErrorKind, Result};
use crate::runtime::Runtime;

/// What would Kubernetes do with these nodes and these pods? kube-scheduler's decisions, with no cluster.
#[derive(Parser)]
#[command(
    name = "podfit",
    version,
    max_term_width = 120,
    after_help = "\
Exit status: 0 if the answer is yes, 1 if it is no, 2 for bad input or usage.

Example:
  podfit place dump.json release.yaml"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
    /// Break ties between nodes by a seeded draw, and not by name
    #[arg(long, global = true, value_name = "N", help_heading = "Running")]
    seed: Option<u64>,
    /// Choose nodes by this, and not by the profile's scores: best-fit, worst-fit, first-fit, dot-product, random, fgd,
    /// gpu-packing, gpu-clustering, most-usable, or an expression such as 'score - 50 * free.cpu / allocatable.cpu'
    #[arg(long, global = true, value_name = "POLICY", allow_hyphen_values = true, help_heading = "Running")]
    policy: Option<String>,
    /// Score only the share of nodes that kube-scheduler would, from its rotating start
    #[arg(long, global = true, help_heading = "Running")]
    sample: bool,
    /// The most threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Running")]
    threads: Option<usize>,
}

#[derive(Subcommand)]
enum Command {
    Place(place::Place),
    Explain(explain::Explain),
    Simulate(simulate::Simulate),
    Survive(simulate::Survive),
    Headroom(capacity::Headroom),
    Grow(capacity::Grow),
    Shrink(capacity::Shrink),
    Audit(audit::Audit),
    Diff(planning::Diff),
    Cost(planning::Cost),
    Forecast(planning::Forecast),
    Generate(datasets::Generate),
    Replay(datasets::Replay),
    Completions(completions::Completions),
}

impl Command {
    fn run(self, session: &Session) -> Result<Answer> {
        match self {
            Self::Place(command) => command.run(session),
            Self::Explain(command) => command.run(session),
            Self::Simulate(command) => command.run(session),
            Self::Survive(command) => command.run(session),
            Self::Headroom(command) => command.run(session),
            Self::Grow(command) => command.run(session),
            Self::Shrink(command) => command.run(session),
            Self::Audit(command) => command.run(session),
            Self::Diff(command) => command.run(session),
            Self::Cost(command) => command.run(session),
            Self::Forecast(command) => command.run(session),
            Self::Generate(command) => command.run(session),
            Self::Replay(command) => command.run(session),
            Self::Completions(command) => Ok(command.run(Arguments::command())),
        }
    }
}

const YES: u8 = 0;
const NO: u8 = 1;
const BAD_INPUT: u8 = 2;
/// What a shell reports of a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Runs the `podfit` command and returns its exit status. The first of `arguments` is the program's name.
///
/// It is meant to be the last thing that a process does: it takes over signals, and leaves its memory to the system.
pub fn run_command(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments = match parse(arguments.into_iter().map(Into::into).collect()) {
        Ok(arguments) => arguments,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { BAD_INPUT } else { YES };
        }
    };
    let Arguments { seed, sample, threads, .. } = arguments;
    let mut session = Session::new(Runtime { seed, sample, threads: threads.unwrap_or(0), ..Runtime::default() });
    let outcome = arguments.policy.as_deref().map(str::parse).transpose().and_then(|policy| {
        session.runtime.policy = policy;
        arguments.output.deliver(arguments.command.run(&session)?, &session)
    });
    session.clear_progress();
    match outcome {
        Ok(true) => YES,
        Ok(false) => NO,
        Err(error) if error.kind() == ErrorKind::Interrupted => INTERRUPTED,
        Err(error) => {
            complain("error", &error.to_string());
            BAD_INPUT
        }
    }
}

fn parse(arguments: Vec<OsString>) -> Result<Arguments, clap::Error> {
    let program = arguments.first().and_then(|program| Path::new(program).file_stem());
    let name = if program.is_some_and(|name| name == "kubectl-podfit") { "kubectl podfit" } else { "podfit" };
    let mut command = Arguments::command().bin_name(name);
    let matches = command.try_get_matches_from_mut(arguments)?;
    if let Some((subcommand, own)) =
        matches.subcommand().and_then(|(name, own)| Some((command.find_subcommand(name)?, own)))
    {
        let refuse = |error| clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{error}\n"));
        destinations::check(subcommand, own).map_err(refuse)?;
    }
    Arguments::from_arg_matches(&matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_subcommand_has_examples_that_parse() {
        for subcommand in Arguments::command().get_subcommands() {
            let help = subcommand.get_after_help().map(ToString::to_string).unwrap_or_default();
            let start = format!("podfit {}", subcommand.get_name());
            let examples: Vec<_> = help.lines().filter_map(|line| Some(&line[line.find(&start)?..])).collect();
            assert!(!examples.is_empty(), "{start} has no example");
            for example in examples {
                // A redirection, pipe or comment ends the command.
                let words = shlex::split(example.split(['>', '|', '#', ')']).next().unwrap()).unwrap();
                parse(words.iter().map(OsString::from).collect()).unwrap_or_else(|usage| panic!("{example}: {usage}"));
            }
        }
    }
}
