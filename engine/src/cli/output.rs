//! Where an answer goes, and in which format.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use super::destinations::is_stdout;
use super::{Session, complain, words};
use crate::error::{Error, Result};
use crate::report::{Format, Rendering, Report, StagedFile};

/// What a subcommand has to say.
pub enum Answer {
    Report(Box<Report>),
    /// Output that has only one form, such as manifests.
    Text(Rendering<'static>),
}

impl From<Report> for Answer {
    fn from(report: Report) -> Self {
        Self::Report(Box::new(report))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// The format [default: what --out's extension says, else table]
    #[arg(short = 'o', long = "output", global = true, value_name = "FORMAT", value_parser = words::<Format>(&["table", "json", "csv", "parquet", "prometheus", "markdown", "html"]))]
    format: Option<Format>,
    /// Write the result to this file, which is replaced whole or not at all
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: Option<PathBuf>,
    /// Give this table in full, and no other. CSV and Parquet hold the first unless told
    #[arg(long, global = true, value_name = "NAME")]
    table: Option<String>,
    /// Write the resulting cluster to this file, as manifests that podfit reads back
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    save: Option<PathBuf>,
}

impl Output {
    /// Writes the answer out, and says whether it is yes.
    pub fn deliver(&self, answer: Answer, session: &Session) -> Result<bool> {
        match answer {
            // Freeing millions of pods one by one would only delay the exit.
            Answer::Report(report) => self.deliver_report(Box::leak(report), session),
            Answer::Text(text) => {
                if self.format.is_some_and(|format| format != Format::Json) || self.table.is_some() {
                    complain("warning", "-o and --table change nothing, as this output has only one form [no-effect]");
                }
                let file = self.out.as_deref().or(self.save.as_deref());
                send(vec![(file, text)], session).map(|()| true)
            }
        }
    }

    fn deliver_report(&self, report: &Report, session: &Session) -> Result<bool> {
        let format = self.format.or_else(|| Format::of_path(self.out.as_deref()?)).unwrap_or_default();
        if format == Format::Parquet && self.out.is_none() && io::stdout().is_terminal() {
            return Err(Error::usage("Parquet is not for a terminal: add --out FILE"));
        }
        let mut outputs = vec![(self.out.as_deref(), report.rendering(format, self.table.as_deref())?)];
        if let Some(path) = &self.save {
            outputs.push((Some(path), report.cluster().into_manifests()));
        }
        for warning in report.warnings() {
            session.aside(|| complain("warning", &format!("{} [{}]", warning.message, warning.code)));
        }
        send(outputs, session).map(|()| report.ok())
    }
}

/// Replaces the files only once all are complete. What is for stdout then goes there.
fn send(outputs: Vec<(Option<&Path>, Rendering<'_>)>, session: &Session) -> Result<()> {
    let (mut files, mut printed) = (Vec::new(), None);
    for (path, rendering) in outputs {
        match path.filter(|path| !is_stdout(path)) {
            Some(path) => files.push((path, rendering)),
            None => printed = Some(rendering),
        }
    }
    if !files.is_empty() {
        session.tidily(|| {
            let staged = files.into_iter().map(|(path, write)| StagedFile::write(path, &session.runtime, write));
            staged.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(StagedFile::commit)
        })?;
    }
    session.clear_progress();
    printed.map_or(Ok(()), print)
}

/// A reader that closes the pipe has had all that it wants.
fn print(rendering: Rendering<'_>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    match rendering(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::io("stdout", &cause)),
        _ => Ok(()),
    }
}
