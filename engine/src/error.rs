//! What can go wrong, and what is merely worth knowing.

use std::fmt;

/// The result of anything that reads input or can be interrupted.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A manifest, table or event is malformed or invalid.
    Input,
    /// A file could not be read or written.
    Io,
    /// The input is past one of the stated limits.
    Limit,
    /// An option has a wrong value, or names something that is not there.
    Usage,
    /// A [`Monitor`](crate::Monitor) asked for the work to stop.
    Interrupted,
    /// A [`Policy`](crate::Policy) failed, or gave NaN for a node that the pod fits.
    Policy,
}

/// A failure, with as much as is known of where it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<String>,
    line: Option<u64>,
    object: Option<String>,
    field: Option<String>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), file: None, line: None, object: None, field: None }))
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn io(file: impl fmt::Display, cause: &std::io::Error) -> Self {
        Self::new(ErrorKind::Io, cause.to_string()).in_file(file)
    }

    // Each of these keeps what an inner layer, which knows better, has already said.
    pub(crate) fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    pub(crate) fn at_line(mut self, line: u64) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    pub(crate) fn in_object(mut self, object: impl fmt::Display) -> Self {
        self.0.object.get_or_insert_with(|| object.to_string());
        self
    }

    pub(crate) fn in_field(mut self, field: impl fmt::Display) -> Self {
        self.0.field.get_or_insert_with(|| field.to_string());
        self
    }

    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What was wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file, as the caller named it.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line of a manifest or the row of a table, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The object, such as `Deployment shop/web`.
    pub fn object(&self) -> Option<&str> {
        self.0.object.as_deref()
    }

    /// The path of the field in the object, or the column of a table.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file(), self.line()) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        for part in [self.object(), self.field()].into_iter().flatten() {
            write!(f, "{part}: ")?;
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Something that bears on the answer and is missing from the input or not modelled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for the cause, such as `resource-claims`.
    pub code: &'static str,
    /// What it means for the answer, naming the first object that showed it.
    pub message: String,
}

/// Warnings in the order met, one for each cause.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warnings(Vec<(String, Warning)>);

impl Warnings {
    /// More causes than this under one code say nothing new, and would cost time in step with their square.
    const PER_CODE: usize = 20;

    /// Records a warning unless `code` already has one for `cause`, which is empty where the code says it all.
    pub(crate) fn raise(&mut self, code: &'static str, cause: &str, message: impl FnOnce() -> String) {
        let earlier = self.0.iter().filter(|(_, warning)| warning.code == code);
        if earlier.clone().count() < Self::PER_CODE && earlier.into_iter().all(|(seen, _)| seen != cause) {
            self.0.push((cause.to_owned(), Warning { code, message: message() }));
        }
    }

    /// For a cause that has been put right.
    pub(crate) fn withdraw(&mut self, code: &str) {
        self.0.retain(|(_, warning)| warning.code != code);
    }

    /// The same for one cause among those of a code.
    pub(crate) fn withdraw_for(&mut self, code: &str, cause: &str) {
        self.0.retain(|(seen, warning)| warning.code != code || seen != cause);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (cause, warning) in &other.0 {
            self.raise(warning.code, cause, || warning.message.clone());
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Warning> {
        self.0.iter().map(|(_, warning)| warning)
    }
}
