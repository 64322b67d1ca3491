//! Which files of a folder or an archive to read, going by their names.

use std::collections::BTreeMap;

use super::layout::{Holds, Kind, LAYOUTS};
use crate::error::{Error, Result, Warnings};

/// A file in a folder or an archive.
pub struct Member {
    /// From the top, with `/` between the names.
    pub path: String,
    pub size: u64,
    pub is_link: bool,
}

#[derive(Default)]
pub struct Chosen {
    /// Its place among the members.
    pub index: usize,
    /// Its place in name order.
    pub rank: usize,
    pub kind: Option<Kind>,
    pub is_in_layout: bool,
}

/// Under the top folder of a dump, the files that its layout names. Elsewhere, all that are named as manifests are.
///
/// `folder` is the folder's own name, which may be part of a marker. An archive has none, and its links lead nowhere.
pub fn select(source: &str, folder: Option<&str>, members: &[Member], warnings: &mut Warnings) -> Result<Vec<Chosen>> {
    let shown = |path: &[&str]| {
        let inside = path.iter().skip(folder.iter().len());
        inside.fold(source.trim_end_matches('/').to_owned(), |whole, name| whole + "/" + name)
    };
    // Of two files with one path, the later is the one that unpacking would leave.
    let files: BTreeMap<Vec<&str>, usize> = (members.iter().enumerate())
        .filter(|(_, member)| is_manifest_name(&member.path) || is_noteworthy(&member.path))
        .filter(|(_, member)| !names(&member.path).any(|name| name.starts_with('.')))
        .map(|(index, member)| (folder.into_iter().chain(names(&member.path)).collect(), index))
        .collect();
    let tops = tops(files.keys());
    tops.iter().for_each(|(top, layout)| LAYOUTS[*layout].warn(&shown(top), warnings));

    let mut chosen = Vec::new();
    for (path, &index) in &files {
        let (member, mut kind) = (&members[index], None);
        let dump = (0..path.len()).rev().find_map(|top| Some((LAYOUTS[*tops.get(&path[..top])?], &path[top..])));
        if let Some((layout, inside)) = dump {
            // Some releases write `null` or `[]` when nothing failed.
            if let Some(kind) = layout.failure(inside).filter(|_| member.size > 5) {
                let file = shown(path);
                warnings
                    .raise("failed-listing", &file, || format!("objects of kind {kind} are missing; {file} says why"));
            }
            match layout.holds(inside) {
                _ if !is_manifest_name(&member.path) => continue,
                Holds::Nothing => continue,
                _ if member.is_link => {
                    skip(&shown(path), "links in a dump are not followed", warnings);
                    continue;
                }
                Holds::Objects => {}
                Holds::Items(version, name) => kind = Some((version, name)),
            }
        } else if !is_plain_manifest(&shown(path), member.is_link && folder.is_none(), warnings)? {
            continue;
        }
        chosen.push(Chosen { index, rank: chosen.len(), kind, is_in_layout: dump.is_some() });
    }
    if chosen.is_empty() {
        let whole = if folder.is_some() { "folder" } else { "archive" };
        let inner = files.keys().map(|path| shown(path)).find(|path| ends_with_any(path, &ARCHIVES));
        let advice = inner.map(|inner| format!("; give {inner} on its own")).unwrap_or_default();
        return Err(
            Error::input(format!("the {whole} holds no .yaml, .yml or .json file to read{advice}")).in_file(source)
        );
    }
    Ok(chosen)
}

/// The top folder of each dump, and the position of its layout.
fn tops<'a>(paths: impl Iterator<Item = &'a Vec<&'a str>>) -> BTreeMap<&'a [&'a str], usize> {
    let mut tops = BTreeMap::new();
    for path in paths {
        for (position, top) in LAYOUTS.iter().enumerate().filter_map(|(at, layout)| Some((at, layout.top(path)?))) {
            let first = tops.entry(&path[..top]).or_insert(position);
            *first = position.min(*first);
        }
    }
    tops
}

/// Whether to read a file that is in no dump. It warns of one that stands for manifests which are then not read.
fn is_plain_manifest(name: &str, leads_nowhere: bool, warnings: &mut Warnings) -> Result<bool> {
    if file_name(name) == "Chart.yaml" {
        return Err(Error::input("is part of a Helm chart; give what `helm template` prints for it").in_file(name));
    } else if ends_with_any(name, &ARCHIVES) {
        skip(name, "an archive is read only when it is given on its own", warnings);
    } else if leads_nowhere {
        skip(name, "links in an archive are not followed", warnings);
    } else if is_kustomization(name) {
        warn_of_kustomization(name, warnings);
    } else {
        return Ok(true);
    }
    Ok(false)
}

fn skip(name: &str, why: &str, warnings: &mut Warnings) {
    warnings.raise("skipped-file", name, || format!("{name} is passed over: {why}"));
}

pub fn is_kustomization(path: &str) -> bool {
    matches!(file_name(path), "kustomization.yaml" | "kustomization.yml" | "Kustomization")
}

pub fn warn_of_kustomization(name: &str, warnings: &mut Warnings) {
    warnings.raise("unbuilt-kustomization", name, || {
        format!("{name} is passed over, with all that it adds or changes; give what `kustomize build` prints")
    });
}

const MANIFESTS: [&str; 5] = [".yaml", ".yml", ".json", ".jsonl", ".ndjson"];
const ARCHIVES: [&str; 3] = [".tar", ".tgz", ".zip"];

/// Whether a folder's file of this name is read.
pub fn is_manifest_name(path: &str) -> bool {
    ends_with_any(path, &MANIFESTS)
}

fn is_noteworthy(path: &str) -> bool {
    ends_with_any(path, &ARCHIVES) || is_kustomization(path)
}

/// In either case, and with or without `.gz`.
fn ends_with_any(path: &str, endings: &[&str]) -> bool {
    let name = file_name(path).to_lowercase();
    endings.iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "." | ".."))
}

fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}
