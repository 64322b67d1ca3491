//! The shape of the code.

use crate::circles::Sources;
use crate::support::*;

/// The order that `docs/architecture.md` gives.
fn modules() -> Vec<String> {
    let manual = read("docs/architecture.md");
    let table = manual.lines().skip_while(|line| !line.starts_with("| Module")).take_while(|line| !line.is_empty());
    table.filter_map(|row| Some(row.strip_prefix("| `")?.split('`').next()?.to_owned())).collect()
}

#[test]
fn a_module_uses_only_those_above_it() {
    let (modules, sources) = (modules(), root().join("engine/src"));
    for file in files_under(&sources).into_iter().filter(|file| file.parent() != Some(&sources)) {
        let module = file.strip_prefix(&sources).unwrap().iter().next().unwrap();
        let position = modules.iter().position(|listed| **listed == *module).expect("each module is in the table");
        let text = read(&file);
        let code = text.split("#[cfg(test)]\nmod tests {").next().filter(|_| !file.ends_with("tests.rs"));
        for later in &modules[position + 1..] {
            assert!(!code.unwrap_or_default().contains(&format!("crate::{later}")), "{} uses {later}", file.display());
        }
    }
}

#[test]
fn no_files_use_one_another_in_a_circle() {
    let sources = Sources::of_engine();
    let uses = sources.circular_uses();
    assert!(
        uses.is_empty(),
        "\n{}",
        String::from_iter(uses.iter().map(|(user, used)| format!("{user} uses {used}\n")))
    );
}

#[test]
fn a_circle_is_seen_through_re_exports_and_globs() {
    let circles = |last: &str| {
        let files = [
            ("a", "mod b;\nmod c;\npub use b::B;\npub use c::*;"),
            ("a::b", "use super::{\n    C as Renamed,\n};\npub struct B(Renamed);"),
            ("a::c", last),
        ];
        Sources::new(files.map(|(module, text)| (module.to_owned(), text))).circular_uses().len()
    };
    assert_eq!(circles("use super::*;\npub struct C; // B"), 0);
    assert_eq!(circles("use super::*;\npub struct C(B);"), 2);
    assert_eq!(circles("pub struct C(super::b::B);"), 2);
}
