//! From a source to the text of each file of manifests in it, be it one file, a folder or an archive.

#[cfg(feature = "archives")]
mod archive;
mod folder;
mod format;
mod helm;
mod layout;
mod logs;
mod select;

use std::io::{self, Read};

use super::source::{self, Consumed, Source, read_error};
use crate::error::{Error, Result, Warnings};
use format::Format;
pub use layout::Kind;
#[cfg(feature = "cli")]
pub use select::is_manifest_name;
use select::{Chosen, Member};

/// Manifests, with whatever a tool printed around them taken out. Each is on the line where it was.
pub struct File<'a> {
    pub name: &'a str,
    /// Its place in name order among the files of its source. An archive gives them in any order.
    pub rank: usize,
    /// The kind that its path gives to objects that state none.
    pub kind: Option<Kind>,
    /// The namespace of the release, if Helm printed it.
    pub namespace: Option<&'a str>,
    pub first_line: u64,
    pub text: &'a mut dyn Read,
}

/// Whoever takes the files.
pub trait Visitor {
    fn file(&mut self, file: File) -> Result<()>;

    /// Called now and then while files are passed over.
    fn progress(&mut self) -> Result<()>;
}

/// A source whose size is known as far as it can be without opening it.
pub struct Files<'a> {
    source: &'a Source,
    /// The files to read, if it is a folder.
    found: Option<Vec<(Source, Chosen)>>,
}

impl<'a> Files<'a> {
    pub fn of(source: &'a Source, warnings: &mut Warnings) -> Result<Self> {
        let Some(path) = source.folder() else { return Ok(Self { source, found: None }) };
        let (members, paths): (Vec<Member>, Vec<_>) = folder::list(path)?.into_iter().unzip();
        let own_name = path.canonicalize().ok().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
        let chosen = select::select(&source.name(), own_name.as_deref(), &members, warnings)?;
        let found = chosen.into_iter().map(|chosen| (Source::path(&paths[chosen.index]), chosen));
        Ok(Self { source, found: Some(found.collect()) })
    }

    /// `None` for a stream.
    pub fn size(&self) -> Option<usize> {
        self.found.as_ref().map_or(self.source.size(), |found| found.iter().map(|(file, _)| file.size()).sum())
    }

    pub fn read(&self, consumed: &Consumed, warnings: &mut Warnings, visitor: &mut dyn Visitor) -> Result<()> {
        if let Some(found) = &self.found {
            return found.iter().try_for_each(|(file, chosen)| {
                let bytes = file.unpacked(consumed).map_err(|cause| Error::io(file.name(), &cause))?;
                manifests(&file.name(), chosen, bytes, warnings, visitor)
            });
        }
        let name = self.source.name();
        if select::is_kustomization(&name) {
            select::warn_of_kustomization(&name, warnings);
            return Ok(());
        }
        let failed = |cause| read_error(cause).in_file(&name);
        let (head, bytes) =
            self.source.open(consumed).and_then(|bytes| source::peek(bytes, format::HEAD)).map_err(failed)?;
        let Some(format) = Format::of(&head).map_err(|error| error.in_file(&name))? else {
            return manifests(&name, &Chosen::default(), source::gunzipped(bytes).map_err(failed)?, warnings, visitor);
        };
        read_archive(self.source, format, bytes, consumed, warnings, visitor).map_err(|error| error.in_file(&name))
    }
}

/// What a file is can depend on any other's name, so an archive is gone through twice: for names, and then for text.
#[cfg(feature = "archives")]
fn read_archive(
    source: &Source,
    format: Format,
    bytes: impl Read,
    consumed: &Consumed,
    warnings: &mut Warnings,
    visitor: &mut dyn Visitor,
) -> Result<()> {
    let (name, archive) = (source.name(), archive::Archive::new(format, source, bytes)?);
    let members = archive.list(&mut || visitor.progress())?;
    let mut chosen = select::select(&name, None, &members, warnings)?;
    chosen.sort_unstable_by_key(|chosen| chosen.index);
    let (mut chosen, expansion) = (chosen.iter().peekable(), archive.expansion());
    archive.each(consumed, &mut |index, bytes| {
        if let Some(chosen) = chosen.next_if(|chosen| chosen.index == index) {
            let name = format!("{name}/{}", members[index].path);
            let bytes = source::gunzipped(bytes).map_err(|cause| read_error(cause).in_file(&name))?;
            manifests(&name, chosen, expansion.watch(bytes), warnings, visitor)?;
        }
        visitor.progress().map(|()| chosen.peek().is_some())
    })
}

#[cfg(not(feature = "archives"))]
fn read_archive(
    _: &Source,
    _: Format,
    _: impl Read,
    _: &Consumed,
    _: &mut Warnings,
    _: &mut dyn Visitor,
) -> Result<()> {
    Err(Error::input("is an archive, and this build lacks the feature `archives`; unpack it"))
}

fn manifests(
    name: &str,
    chosen: &Chosen,
    bytes: impl Read,
    warnings: &mut Warnings,
    visitor: &mut dyn Visitor,
) -> Result<()> {
    let failed = |cause: io::Error| read_error(cause).in_file(name);
    let mut visit = |text: &mut dyn Read, namespace: Option<&str>, first_line| {
        visitor.file(File { name, rank: chosen.rank, kind: chosen.kind, namespace, first_line, text })
    };
    let (head, mut text) = source::peek(source::decoded(bytes), logs::HEAD).map_err(failed)?;
    if head.is_empty() {
        warnings.raise("empty-file", name, || format!("{name} is empty"));
    } else if helm::has_preamble(&head) {
        for release in helm::releases(text).map_err(|error| error.in_file(name))? {
            visit(&mut release.manifests.as_slice(), release.namespace.as_deref(), release.first_line)?;
        }
    } else if logs::may_follow(&head) {
        let mut text = logs::WithoutLogs::new(text);
        visit(&mut text, None, 1)?;
        if text.is_cluster_info() && !chosen.is_in_layout {
            layout::CLUSTER_INFO.warn(name, warnings);
        }
    } else {
        visit(&mut text, None, 1)?;
    }
    Ok(())
}
