//! What an API server sends: objects, lists, and the lines of a watch. Each outer error here is one of syntax.

use super::decode::{self, Decoder};
use super::intern::Interner;
use super::syntax::{self, Document};
use crate::error::{Error, Result, Warnings};
use crate::model::{Key, Object};

/// A digest of `metadata.uid`, which tells an object from an earlier one of its name. 0 if it has none.
pub type Uid = u64;

pub enum Event {
    /// Each comes or changes.
    Present(Vec<(Object, Uid)>),
    /// Its kind, its key and its uid, if the kind bears on placement.
    Deleted(Option<(String, Key, Uid)>),
    /// The server has ended the watch, in these words.
    Ended(String),
}

pub struct Reader<'a> {
    pub interner: &'a mut Interner,
    pub warnings: &'a mut Warnings,
}

impl Reader<'_> {
    /// An object or a list. With `kind`, it must be a list of that kind.
    pub fn objects(self, text: &str, kind: Option<&str>) -> Result<Result<Vec<(Object, Uid)>>> {
        syntax::json_document(text, |document| {
            kind.map_or(Ok(()), |kind| require_list(document, kind))?;
            self.decode(document)
        })
    }

    pub fn line(self, text: &str) -> Result<Result<Event>> {
        syntax::json_document(text, |document| {
            let (kind, object) = (document.root().get("type").required(), document.root().get("object").required());
            let event = match kind.str() {
                "ADDED" | "MODIFIED" => Event::Present(self.decode(document)?),
                "DELETED" => {
                    let uid = decode::uid(object.get("metadata"));
                    Event::Deleted(decode::identity(object).map(|(kind, key)| (kind, key, uid)))
                }
                "ERROR" => Event::Ended(object.get("message").str().to_owned()),
                other => {
                    if other != "BOOKMARK" {
                        kind.expected("ADDED, MODIFIED, DELETED, BOOKMARK or ERROR");
                    }
                    Event::Present(Vec::new())
                }
            };
            document.verdict().map(|()| event)
        })
    }

    fn decode(self, document: &Document) -> Result<Vec<(Object, Uid)>> {
        let mut decoder = Decoder::new(self.interner, "JSON", "default").watching();
        decoder.document(document, false)?;
        let decoded = decoder.finish();
        if !decoded.unnamed.is_empty() {
            return Err(Error::input("required, but missing").in_field("metadata.name"));
        }
        self.warnings.merge(&decoded.warnings);
        let mut objects = Vec::from_iter(decoded.objects.into_iter().map(|object| (object, 0)));
        decoded.uids.into_iter().for_each(|(at, uid)| objects.get_mut(at).into_iter().for_each(|it| it.1 = uid));
        // A watch brings an operator's pods themselves.
        objects.retain(|(object, _)| !matches!(object, Object::Resource(_)));
        Ok(objects)
    }
}

/// Anything else, such as the Status of a failed request, would be taken to say that there are none of the kind.
fn require_list(document: &Document, kind: &str) -> Result<()> {
    let list = document.root();
    let implied = list.get("kind").required().str().strip_suffix("List");
    if !implied.is_some_and(|implied| implied.is_empty() || implied == kind) {
        list.get("kind").expected(format_args!("{kind}List or List"));
    }
    if !list.get("metadata").get("continue").str().is_empty() {
        list.get("metadata").get("continue").fail("this is one page of a list; join the pages first");
    }
    for item in list.get("items").items() {
        if item.get("kind").optional_str().or(implied) != Some(kind) {
            item.get("kind").expected(kind);
        }
    }
    document.verdict()
}
