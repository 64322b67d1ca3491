//! Refuses, before any work is done, an output that would destroy an input or the other output, and a second `-`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Command, ValueHint};
use same_file::Handle;

use crate::error::{Error, Result};
use crate::input::is_manifest_name;
use crate::report::{self, Format};

/// Formats in text that podfit does not write. With `-o`, such a name is the user's choice.
const OTHER_TEXT: [&str; 8] = ["yaml", "yml", "tsv", "jsonl", "ndjson", "xml", "svg", "toml"];

/// `command` and `matches` are the subcommand's.
pub fn check(command: &Command, matches: &ArgMatches) -> Result<()> {
    let [out, save] = ["out", "save"].map(|id| matches.get_one::<PathBuf>(id).map(PathBuf::as_path));
    let has_report = !matches!(command.get_name(), "generate" | "completions");
    let extension = |path: Option<&Path>| report::extension(path?);
    if let Some(name) =
        extension(out).filter(|it| has_report && !matches.contains_id("format") && OTHER_TEXT.contains(&&**it))
    {
        return Err(Error::usage(format!(
            "--out: podfit writes no .{name} files; use .json or .csv, or name a format with -o"
        )));
    }
    for (flag, path) in [("--save", save), ("--out", out.filter(|_| !has_report))] {
        if path.and_then(Format::of_path).is_some_and(|it| !matches!(it, Format::Json | Format::Table)) {
            return Err(Error::usage(format!("{flag} writes no table or page here; name its file .json or .yaml")));
        }
    }
    let inputs = inputs(command, matches);
    if inputs.iter().filter(|(_, path)| path == Path::new("-")).count() > 1 {
        return Err(Error::usage("standard input can be read only once: give - once, and the rest as files"));
    }
    match (out, save) {
        (Some(_), Some(_)) if !has_report => {
            return Err(Error::usage("there is one thing to write: give --out or --save"));
        }
        (_, Some(save)) if has_report && is_same(out.unwrap_or(Path::new("-")), save) => {
            return Err(Error::usage("--save and the result would go to the same place: give --out another file"));
        }
        _ => {}
    }
    for (flag, output) in [("--out", out), ("--save", save)].into_iter().filter_map(|(flag, path)| Some((flag, path?)))
    {
        report::check_destination(output)?;
        // To save over the cluster's own files is to write it back.
        let mut inputs = inputs.iter().filter(|(id, _)| (flag, *id) != ("--save", "files"));
        if let Some((_, input)) = inputs.find(|(_, input)| reads(input, output)) {
            return Err(Error::usage(format!(
                "{flag} would replace {}, which is read from {}",
                output.display(),
                input.display()
            )));
        }
    }
    Ok(())
}

/// Each path with its argument. Any word of an event may be one.
fn inputs<'a>(command: &'a Command, matches: &ArgMatches) -> Vec<(&'a str, PathBuf)> {
    let mut paths = Vec::new();
    for argument in command.get_arguments().filter(|it| !matches!(it.get_id().as_str(), "out" | "save")) {
        let id = argument.get_id().as_str();
        for value in matches.get_raw(id).into_iter().flatten().map(Path::new) {
            let events = match argument.get_long() {
                Some("do") => value.to_string_lossy().into_owned(),
                Some("script") if value.is_file() => fs::read_to_string(value).unwrap_or_default(),
                _ => String::new(),
            };
            let words = events.lines().filter_map(shlex::split).flatten();
            paths.extend(words.map(|word| (id, word.trim_start_matches("--filename=").into())));
            let is_path = matches!(argument.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath);
            paths.extend(is_path.then(|| (id, value.to_owned())));
        }
    }
    paths
}

/// `None` unless it is a regular file, since to open a pipe may block.
fn handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

fn reads(input: &Path, output: &Path) -> bool {
    let Some(written) = handle(output) else { return false };
    match input.canonicalize().ok().filter(|input| input.is_dir()).zip(output.canonicalize().ok()) {
        _ if input == Path::new("-") => Handle::stdin().is_ok_and(|read| read == written),
        Some((folder, file)) => file.starts_with(folder) && is_manifest_name(&file.to_string_lossy()),
        None => handle(input) == Some(written),
    }
}

/// Whether to write to `path` is to print, as with `-`, `/dev/stdout` or the file that the shell sends stdout to.
pub fn is_stdout(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1"].iter().any(|name| path == Path::new(name))
        || handle(path).is_some_and(|file| Handle::stdout().is_ok_and(|out| out == file))
}

/// Neither need exist.
fn is_same(a: &Path, b: &Path) -> bool {
    let resolved = |path: &Path| {
        let whole = std::path::absolute(path).ok()?;
        whole.canonicalize().ok().or_else(|| Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?)))
    };
    let is_discarded = a == Path::new("/dev/null");
    !is_discarded && (is_stdout(a) && is_stdout(b) || a == b || resolved(a).is_some_and(|it| Some(it) == resolved(b)))
}
