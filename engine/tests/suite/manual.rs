//! The manual says what podfit does.

use std::path::PathBuf;

use crate::support::*;

fn pages() -> Vec<PathBuf> {
    let others = ["README.md", "datasets/README.md", "benches/oracle/README.md"].map(|page| root().join(page));
    files_under("docs").into_iter().chain(others).filter(|page| page.extension().is_some_and(|it| it == "md")).collect()
}

/// The text of each block of code in a language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// A line of `…` stands for any lines, and a line that ends in it for any line that starts so.
fn is_shown(output: &[&str], shown: &[&str]) -> bool {
    match (output, shown) {
        (_, []) => output.is_empty(),
        (_, ["…", rest @ ..]) => (0..=output.len()).any(|skipped| is_shown(&output[skipped..], rest)),
        ([line, output @ ..], [first, rest @ ..]) => {
            first.strip_suffix('…').map_or(line == first, |start| line.starts_with(start)) && is_shown(output, rest)
        }
        ([], _) => false,
    }
}

#[test]
fn each_command_prints_what_is_shown() {
    let mut count = 0;
    for block in pages().iter().flat_map(|page| blocks(&read(page), "console")) {
        for example in block.replace("\\\n", "").split("$ podfit ").skip(1) {
            let (line, shown) = example.split_once('\n').unwrap();
            let run = podfit(line);
            let output = Vec::from_iter(run.stderr.lines().chain(run.stdout.lines()));
            assert!(
                is_shown(&output, &Vec::from_iter(shown.trim_end().lines())),
                "podfit {line}\n{}",
                output.join("\n")
            );
            count += 1;
        }
    }
    assert!(count >= 10);
}

#[test]
fn each_link_leads_to_a_file() {
    for page in pages() {
        for link in read(&page).split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            assert!(
                link.starts_with("https://") || page.with_file_name(link).exists() || link.is_empty(),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn each_warning_and_each_audit_rule_has_its_entry() {
    let manual = String::from_iter(pages().iter().map(read));
    let source = String::from_iter(files_under("engine/src").iter().map(read)).replace([' ', '\n'], "");
    let codes = source.split(".raise(\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    let metrics = podfit(&format!("audit {SHOP} -o prometheus")).stdout;
    let rules = metrics.split("rule=\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    assert_eq!(Vec::from_iter(codes.chain(rules).filter(|name| !manual.contains(&format!("| `{name}`")))), [""; 0]);
}
