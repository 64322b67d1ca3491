//! Manifests and tables to `model`, with limits and located errors, and `model` back to manifests.

mod boundary;
pub mod catalog;
mod decode;
#[allow(dead_code, reason = "merges use the rest")]
mod digest;
mod encode;
mod files;
mod intern;
mod load;
#[allow(dead_code, reason = "merges use the rest")]
pub mod schema;
mod shorthand;
mod source;
mod spelling;
mod split;
mod syntax;
pub mod table;

mod time;
mod words;

pub use encode::{save, write};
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
    load::load(sources, namespace, runtime, warnings)
}

/// The objects in a piece of JSON, as an API server sends it, read on this thread. The outer error is one of syntax.
pub fn json(text: &str, interner: &mut Interner, warnings: &mut Warnings) -> Result<Result<Vec<Object>>> {
    syntax::json_document(text, |document| {
        let mut decoder = decode::Decoder::new(interner, "JSON", "default").watching();
        decoder.document(document, false)?;
        let decoded = decoder.finish();
        if !decoded.unnamed.is_empty() {
            return Err(Error::input("required, but missing").in_field("metadata.name"));
        }
        warnings.merge(&decoded.warnings);
        Ok(decoded.objects)
    })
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
