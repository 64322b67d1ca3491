//! Running the command, and reading its answers.

use std::path::{Path, PathBuf};

use podfit::{Cluster, Format, Report, Source};
use proptest::prelude::{ProptestConfig, Strategy};
use proptest::test_runner::RngSeed;
use serde_json::Value;
use tempfile::TempDir;

pub const SHOP: &str = "datasets/examples/shop";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOST: &str = "kubernetes.io/hostname";

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// Every file below a folder of the repository, in name order.
pub fn files_under(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut entries: Vec<_> = std::fs::read_dir(root().join(folder)).unwrap().map(|it| it.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|path| if path.is_dir() { files_under(path) } else { vec![path] }).collect()
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command line in the repository's root.
pub fn podfit(line: &str) -> Run {
    piped(line, "")
}

pub fn piped(line: &str, stdin: impl Into<Vec<u8>>) -> Run {
    piped_in(root(), line, stdin)
}

pub fn piped_in(folder: impl AsRef<Path>, line: &str, stdin: impl Into<Vec<u8>>) -> Run {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_podfit"));
    let output = command.args(shlex::split(line).unwrap()).current_dir(folder).write_stdin(stdin).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stderr.contains("panicked"), "{stderr}");
    Run { code: output.status.code().expect("no signal ended it"), stdout, stderr }
}

impl Run {
    /// Checks that it was refused with no result, in words that have all of `parts`.
    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        parts.iter().for_each(|part| assert!(self.stderr.contains(part), "{part:?} is not in {:?}", self.stderr));
    }
}

/// The JSON result of a command line.
#[track_caller]
pub fn answer(line: &str) -> Value {
    answer_to(line, "")
}

#[track_caller]
pub fn answer_to(line: &str, stdin: impl Into<Vec<u8>>) -> Value {
    let run = piped(&format!("{line} -o json"), stdin);
    assert!(run.code < 2, "{}", run.stderr);
    let answer: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(answer["ok"], run.code == 0);
    answer
}

pub fn json_of(report: &Report) -> Value {
    let mut bytes = Vec::new();
    report.write(&mut bytes, Format::Json, None).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

pub fn source(objects: &[Value]) -> Source {
    Source::bytes("objects", stream(objects).into_bytes())
}

pub fn cluster(objects: &[Value]) -> Cluster {
    Cluster::load([source(objects)]).unwrap()
}

pub fn rows(table: &Value) -> &[Value] {
    table.as_array().unwrap()
}

/// Each row as its cells under `columns` with spaces between, leaving out nulls.
pub fn lines<'a>(table: impl IntoIterator<Item = &'a Value>, columns: &str) -> Vec<String> {
    let cell = |value: &Value| match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.as_f64().unwrap().to_string()),
        other => Some(other.to_string()),
    };
    let line = |row: &Value| Vec::from_iter(columns.split(' ').filter_map(|name| cell(&row[name]))).join(" ");
    table.into_iter().map(line).collect()
}

/// The rows that have `value` in `column`.
pub fn having<'a>(table: &'a Value, column: &'a str, value: &'a str) -> impl Iterator<Item = &'a Value> {
    rows(table).iter().filter(move |row| row[column] == value)
}

/// Runs `test` on `count` cases, which are the same each time unless `PROPTEST_RNG_SEED` is set.
pub fn check<S: Strategy>(count: u32, cases: S, test: impl Fn(S::Value)) {
    let rng_seed = RngSeed::Fixed(0);
    let config = ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::with_cases(count) };
    proptest::proptest!(config, |(case in cases)| test(case));
}

/// A folder that goes with the test.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn names(&self) -> Vec<String> {
        files_under(self.0.path()).iter().map(|path| path.file_name().unwrap().to_string_lossy().into()).collect()
    }
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut zipped = Vec::new();
    std::io::copy(&mut flate2::read::GzEncoder::new(bytes, flate2::Compression::default()), &mut zipped).unwrap();
    zipped
}
