//! GitHub's Markdown, in which users' text makes no markup, no link and no mention.

use super::terminal::{is_numeric, printable};
use crate::report::page::{Block, Page};
use crate::report::{NamedTable, Report};

/// GitHub refuses a comment of more than 65,536 characters. The answer and the warnings each get a share.
const MOST_BYTES: [usize; 2] = [50_000, 10_000];

pub(super) fn render(report: &Report, only: Option<&NamedTable>) -> String {
    if let Some(named) = only {
        return blocks(&Page::of_table(&named.table, usize::MAX));
    }
    let warnings = report.warnings().map(|it| format!("- {} `{}`\n", escaped(&it.message), it.code));
    let [answer, warnings] = [(blocks(&report.page()), MOST_BYTES[0]), (warnings.collect(), MOST_BYTES[1])].map(cut);
    let heading = if warnings.is_empty() { "" } else { "\n#### Warnings\n\n" };
    let verdict = report.verdict().map(|word| format!("**{word}.** ")).unwrap_or_default();
    format!("{verdict}{answer}{heading}{warnings}")
}

fn cut((text, most): (String, usize)) -> String {
    if text.len() <= most {
        return text;
    }
    let end = text[..text.floor_char_boundary(most)].rfind('\n').unwrap_or(0);
    format!("{}\n\n… and more, which `-o json` has\n", &text[..end])
}

fn blocks(page: &Page) -> String {
    let (mut text, mut is_in_list) = (String::new(), false);
    for block in &page.blocks {
        let (markdown, is_item) = match block {
            Block::Heading(heading) => (format!("#### {}\n", escaped(heading)), false),
            Block::Line { depth: 0, text } => (escaped(text) + "\n", false),
            Block::Line { depth, text } => (format!("{}- {}\n", "  ".repeat(depth - 1), escaped(text)), true),
            Block::Grid { header, rows } => (grid(header, rows), false),
            Block::Gap => continue,
        };
        let goes_on = std::mem::replace(&mut is_in_list, is_item) && is_item;
        text.extend([if goes_on || text.is_empty() { "" } else { "\n" }, &markdown]);
    }
    text
}

fn grid(header: &[String], rows: &[Vec<String>]) -> String {
    let line = |cells: &[String]| format!("| {} |\n", Vec::from_iter(cells.iter().map(|it| escaped(it))).join(" | "));
    let rule: String = (0..header.len()).map(|at| if is_numeric(rows, at) { "--:|" } else { "---|" }).collect();
    format!("{}|{rule}\n{}", line(header), rows.iter().map(|row| line(row)).collect::<String>())
}

fn escaped(text: &str) -> String {
    let text = printable(text.trim_start());
    let mut escaped = String::with_capacity(text.len());
    for (at, mark) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + mark.len_utf8()..]);
        let is_in_word = || before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        let ends_a_marker = || after.is_empty() || after.starts_with([' ', '-']);
        let is_markup = match mark {
            '\\' | '`' | '*' | '[' | ']' | '|' | '#' | '~' | '$' => true,
            '_' => !is_in_word(),
            '-' | '+' => before.is_empty() && ends_a_marker(),
            '.' | ')' if !before.is_empty() && before.bytes().all(|it| it.is_ascii_digit()) => ends_a_marker(),
            '.' => before.ends_with("www"),
            ':' => after.starts_with("//"),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        match mark {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // GitHub looks for mentions and references once escapes are undone. A word joiner keeps them apart, unseen.
            '@' | '#' => escaped.extend([mark, '\u{2060}']),
            _ => escaped.push(mark),
        }
    }
    escaped
}
