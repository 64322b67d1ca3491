//! Manifests and tables to `model`, with limits and located errors, and `model` back to manifests.

mod boundary;
pub mod catalog;
mod decode;
mod digest;
mod encode;
mod files;
mod intern;
pub mod kinds;
mod load;
pub mod schema;
mod shorthand;
mod source;
mod spelling;
mod split;
mod syntax;
pub mod table;

mod time;
pub mod usage;
pub mod watch;
mod words;

pub use digest::digest;
#[cfg(feature = "cli")]
pub use encode::write;
pub use encode::{object as json_of, save};
#[cfg(feature = "cli")]
pub use files::is_manifest_name;
pub use intern::Interner;
pub use shorthand::{parse_selector, taint_parts};
pub use source::Source;
pub use spelling::likely;

use crate::error::{Error, Result, Warnings};
use crate::model::{Key, Object};
use crate::runtime::Runtime;

/// Every object that bears on placement, in input order. `namespace` is given to those that name none.
pub fn read(
    sources: &[Source],
    namespace: Option<&str>,
    runtime: &Runtime,
    warnings: &mut Warnings,
) -> Result<Vec<Object>> {
    Ok(read_parts(sources, namespace, runtime, warnings)?.into_iter().flatten().collect())
}

/// The same in the parts in which they were decoded, for a caller who can do without one list of them all.
pub fn read_parts(
    sources: &[Source],
    namespace: Option<&str>,
    runtime: &Runtime,
    warnings: &mut Warnings,
) -> Result<Vec<Vec<Object>>> {
    load::load(sources, namespace, false, runtime, warnings)
}

/// The same for a file that an event applies, which leaves more for the API server to refuse.
pub fn read_event(source: Source, namespace: &str, runtime: &Runtime, warnings: &mut Warnings) -> Result<Vec<Object>> {
    Ok(load::load(&[source], Some(namespace), true, runtime, warnings)?.into_iter().flatten().collect())
}

/// The text of an object, with every scalar as a string. `None` unless it is a map in JSON.
pub fn manifest(json: &str) -> Option<serde_json::Value> {
    syntax::json_document(json, |document| Ok(document.root().to_json()))
        .ok()?
        .ok()
        .filter(serde_json::Value::is_object)
}

/// The same of what the model holds of an object.
pub fn manifest_of(object: &Object) -> serde_json::Value {
    manifest(&encode::object(object).to_string()).unwrap_or_default()
}

/// The object that a merge has left as `text`.
pub fn object(text: &serde_json::Value) -> Result<Object> {
    syntax::json_document(&text.to_string(), |document| {
        let mut interner = Interner::default();
        let mut decoder = decode::Decoder::new(&mut interner, "a merge", "default").merging();
        decoder.document(document, false)?;
        decoder.finish().objects.pop().ok_or_else(|| Error::input("expected a kind that podfit reads").in_field("kind"))
    })?
}

/// The kind and the key of the object in a piece of JSON, if its kind bears on placement. The outer error is one of syntax.
pub fn identity(text: &str) -> Result<Result<Option<(String, Key)>>> {
    syntax::json_document(text, |document| {
        let identity = decode::identity(document.root());
        document.verdict().map(|()| identity)
    })
}

/// YAML in a cell of a table. The error says what is wrong with it.
fn yaml_value(text: &str) -> Result<serde_json::Value, String> {
    let mut value = serde_json::Value::Null;
    let parsed = syntax::each_document(syntax::Excerpt { text, first_line: 1 }, |document| {
        value = document.root().to_json();
        Ok(())
    });
    parsed.map(|()| value).map_err(|error| error.message().to_owned())
}
