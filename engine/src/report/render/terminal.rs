//! Plain text in which nothing that a user named can move the cursor or forge a line.

use std::borrow::Cow;

use comfy_table::{CellAlignment, Table, presets};

use crate::report::page::{Block, Page};

pub(crate) fn render(page: &Page) -> String {
    let mut text = String::new();
    for block in &page.blocks {
        match block {
            Block::Heading(heading) => text.extend([&printable(heading), "\n"]),
            Block::Line { depth, text: line } => text.extend([&*"  ".repeat(*depth), &printable(line), "\n"]),
            Block::Grid { header, rows } => push_grid(&mut text, header, rows),
            Block::Gap => text.push('\n'),
        }
    }
    if matches!(page.blocks.last(), Some(Block::Gap)) {
        text.pop();
    }
    text
}

/// `text` with control characters, and those that reverse the direction of writing, as Rust escapes them.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Whether a column holds only figures, which line up on the right.
pub(super) fn is_numeric(rows: &[Vec<String>], column: usize) -> bool {
    let is_figure = |cell: &str| {
        let digits = cell.trim_end_matches(['%', 'm', 's', 'i', 'K', 'M', 'G', 'T', 'P']);
        digits.bytes().all(|byte| byte.is_ascii_digit() || b"+-,./".contains(&byte))
    };
    rows.iter().all(|row| is_figure(&row[column])) && rows.iter().any(|row| !row[column].is_empty())
}

fn push_grid(text: &mut String, header: &[String], rows: &[Vec<String>]) {
    let mut grid = Table::new();
    grid.load_style(presets::NOTHING).set_header(header.iter().map(|name| printable(name).to_uppercase()));
    grid.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
    for column in grid.column_iter_mut() {
        let alignment = if is_numeric(rows, column.index) { CellAlignment::Right } else { CellAlignment::Left };
        column.set_padding((0, 2)).set_cell_alignment(alignment);
    }
    grid.lines().for_each(|line| text.extend([line.trim_end(), "\n"]));
}
