//! What validation finds, worded as the API server words it.

use std::fmt::Display;

pub type Path<'a> = &'a dyn Display;

#[derive(Default)]
pub struct Faults(pub Vec<String>);

impl Faults {
    /// A wrong text or quantity, which is quoted.
    pub fn invalid(&mut self, path: impl Display, value: impl Display, why: impl Display) {
        self.invalid_raw(path, format_args!("{:?}", value.to_string()), why);
    }

    pub fn invalid_raw(&mut self, path: impl Display, value: impl Display, why: impl Display) {
        self.0.push(format!("{path}: Invalid value: {value}: {why}"));
    }

    pub fn required(&mut self, path: impl Display, why: impl Display) {
        self.0.push(format!("{path}: Required value: {why}"));
    }

    pub fn forbidden(&mut self, path: impl Display, why: impl Display) {
        self.0.push(format!("{path}: Forbidden: {why}"));
    }

    pub fn duplicate(&mut self, path: impl Display, value: impl Display) {
        self.0.push(format!("{path}: Duplicate value: {:?}", value.to_string()));
    }

    pub fn unsupported(&mut self, path: impl Display, value: &str, supported: &str) {
        self.0.push(format!("{path}: Unsupported value: {value:?}: supported values: {supported}"));
    }
}
