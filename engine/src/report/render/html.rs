//! An HTML fragment for a notebook, in which users' text stays text.

use super::terminal::{is_numeric, printable};
use crate::report::page::{Block, Page};

pub(crate) fn render(page: &Page) -> String {
    // These classes keep a notebook from reading text between dollar signs as mathematics.
    format!("<div class=\"podfit tex2jax_ignore mathjax_ignore\">{}</div>", blocks(&page.blocks))
}

pub(super) fn blocks(blocks: &[Block]) -> String {
    let blocks = blocks.iter().skip_while(|block| matches!(block, Block::Gap)).map(|block| match block {
        Block::Heading(text) => format!("<div><b>{}</b></div>", escaped(text)),
        Block::Line { depth, text } => format!("<div style=\"margin-left:{depth}em\">{}</div>", escaped(text)),
        Block::Grid { header, rows } => format!("<div style=\"overflow-x:auto\">{}</div>", grid(header, rows)),
        Block::Gap => "<div style=\"height:.6em\"></div>".to_owned(),
    });
    blocks.collect()
}

fn grid(header: &[String], rows: &[Vec<String>]) -> String {
    let sides: Vec<_> =
        (0..header.len()).map(|column| if is_numeric(rows, column) { "right" } else { "left" }).collect();
    let line = |tag: &str, cells: &[String]| {
        let cell = |(text, side): (&String, _)| format!("<{tag} style=\"text-align:{side}\">{}</{tag}>", escaped(text));
        format!("<tr>{}</tr>", cells.iter().zip(&sides).map(cell).collect::<String>())
    };
    let body: String = rows.iter().map(|row| line("td", row)).collect();
    format!("<table style=\"margin-left:0\"><thead>{}</thead><tbody>{body}</tbody></table>", line("th", header))
}

pub(super) fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
