//! What stands in for the interpreter without the feature `operators`. No kind has a description, so no resource is held.

use std::iter;
use std::sync::Arc;

use super::expansion::Expansion;
use crate::error::{Error, Result, Warnings};
use crate::input::Source;

pub const HOW_TO_DESCRIBE: &str = "this build lacks the feature `operators`";

#[derive(Clone, Default)]
pub struct Kinds(());

impl Kinds {
    pub fn read(sources: &[Source]) -> Result<Self> {
        let Some(source) = sources.first() else { return Ok(Self(())) };
        Err(Error::usage(format!("kinds cannot be described, as {HOW_TO_DESCRIBE}")).in_file(source.name()))
    }

    pub fn extend(&mut self, _: Self) {}

    pub fn is_empty(&self) -> bool {
        true
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &String> {
        iter::empty()
    }

    pub(super) fn find(&self, _group: &str, _kind: &str) -> Option<&Arc<Description>> {
        None
    }
}

pub struct Description {
    pub file: String,
    pub is_namespaced: bool,
    pub is_ignored: bool,
    pub related: [(); 0],
}

#[derive(Clone)]
pub struct Contents;

impl Contents {
    pub fn read(_json: &str, _kind: &str) -> Result<Self> {
        unreachable!("only a resource with a description is read")
    }

    pub fn generate_name(&self) -> Option<String> {
        None
    }

    pub fn keep_status_of(&mut self, _earlier: &Self) {}
}

pub struct Expander;

impl Expander {
    pub fn new<R>(_resources: &R) -> Self {
        Self
    }

    pub fn expand<H>(&mut self, _held: &H, _: &mut Warnings) -> Result<Expansion> {
        unreachable!("no resource is held")
    }
}
