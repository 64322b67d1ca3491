//! CSV, with commas, semicolons or tabs, and with whatever stands above its header.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::{Table, header, totals};
use crate::error::{Error, Result};
use crate::model::limits;

const SEPARATORS: [char; 3] = [',', ';', '\t'];
/// How many lines with text a title and notes may take up, with the header.
const HEADER_WITHIN: usize = 50;

pub fn read(name: &str, text: &str, known: &[&str]) -> Result<Table> {
    let (mut records, mut cells) = (find_header(text, known)?, Vec::new());
    let header_line = records.next(&mut cells)?;
    let width = cells.len();
    let mut table = Table::with_header(name, known, cells.iter().map(Cow::to_string).collect(), header_line)?;
    let reads_first = table.columns.first().is_some_and(|first| first.position == 0);
    table.columns.iter_mut().for_each(|cells| cells.is_from_semicolons = records.separator == ';');
    let mut totals = None;
    while let Some(line) = records.next(&mut cells)? {
        if is_comment(&cells[0]) && (reads_first || cells.len() == 1) {
            continue;
        }
        if cells.len() > width {
            let (count, separator) = (cells.len(), records.separator);
            let fix =
                format!("put quotes around a cell that has {separator:?} in it, such as a list or a decimal comma");
            return Err(Error::input(format!("this row has {count} cells and the header {width}; {fix}")).at_line(line));
        }
        totals = (!reads_first && totals::is_caption(&cells[0])).then_some(line);
        table.push(line, |_, position| cells.get(position).map_or("", |cell| cell))?;
    }
    match totals {
        Some(line) => Err(Error::input(totals::ADVICE).at_line(line)),
        None => Ok(table),
    }
}

/// A spreadsheet's errors, such as `#N/A`, are no comments. The fence of a table that was pasted from Markdown is one.
fn is_comment(cell: &str) -> bool {
    cell.starts_with("```")
        || cell.strip_prefix('#').is_some_and(|rest| !rest.starts_with(|first: char| first.is_ascii_uppercase()))
}

/// The header is the first of the early lines that names the most columns, under whichever separator.
fn find_header<'a>(text: &'a str, known: &[&str]) -> Result<Records<'a>> {
    let (mut candidates, mut cells) = (Vec::new(), Vec::new());
    for separator in SEPARATORS {
        let mut records = Records { rest: text, line: 1, separator };
        for _ in 0..HEADER_WITHIN {
            let start = records.clone();
            match records.next(&mut cells) {
                Ok(Some(line)) => {
                    let has = |name| cells.iter().any(|cell| header::known_name(cell, &[name]).is_some());
                    candidates.push((known.iter().filter(|name| has(name)).count(), line, start));
                }
                Err(error) if error.kind() == crate::ErrorKind::Limit => return Err(error),
                Ok(None) | Err(_) => break,
            }
        }
    }
    let expected = || known.iter().take(3).copied().collect::<Vec<_>>().join(", ");
    match candidates.into_iter().min_by_key(|(named, line, _)| (Reverse(*named), *line)) {
        Some((1.., _, records)) => Ok(records),
        _ if text.trim().is_empty() => Err(Error::input(format!("is empty; expected a header such as {}", expected()))),
        _ => Err(Error::input(format!(
            "found no header with columns such as {}, separated by commas, semicolons or tabs",
            expected()
        ))),
    }
}

/// Splits text into records. Unlike the `csv` crate it allows a space before an opening quote, and refuses a quote
/// that is never closed, which would swallow the rest of the file.
#[derive(Clone)]
struct Records<'a> {
    rest: &'a str,
    line: u64,
    separator: char,
}

impl<'a> Records<'a> {
    /// Reads the next record that has any text, up to its last filled cell, and returns its line.
    fn next(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Result<Option<u64>> {
        cells.clear();
        while !self.rest.is_empty() {
            let line = self.line;
            self.record(cells).map_err(|error| error.at_line(line))?;
            while cells.pop_if(|cell| cell.is_empty()).is_some() {}
            if !cells.is_empty() {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    fn record(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Result<()> {
        let before = self.rest.len();
        loop {
            cells.push(self.cell()?);
            if before - self.rest.len() > limits::OBJECT_BYTES || self.line > 2 * limits::PODS.most as u64 {
                return Err(Error::limit("past the limit of 16 MiB for a row or 20,000,000 rows"));
            }
            let Some(rest) = self.rest.strip_prefix(self.separator) else { break };
            self.rest = rest;
        }
        self.rest = self.rest.strip_prefix("\r\n").or(self.rest.get(1..)).unwrap_or_default();
        self.line += 1;
        Ok(())
    }

    fn cell(&mut self) -> Result<Cow<'a, str>> {
        let Some(inside) = self.rest.trim_start_matches(' ').strip_prefix('"') else {
            return Ok(self.up_to_separator().trim().into());
        };
        let mut end = 0;
        loop {
            end += inside[end..].find('"').ok_or_else(|| Error::input("a quote opens here and is never closed"))?;
            if !inside[end..].starts_with("\"\"") {
                break;
            }
            end += 2;
        }
        let text = &inside[..end];
        self.line += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
        self.rest = &inside[end + 1..];
        let after = self.up_to_separator().trim_end();
        if after.is_empty() && !text.contains('"') {
            return Ok(text.trim().into());
        }
        Ok((text.replace("\"\"", "\"") + after).into())
    }

    fn up_to_separator(&mut self) -> &'a str {
        let end = memchr::memchr3(self.separator as u8, b'\n', b'\r', self.rest.as_bytes());
        let (text, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        text
    }
}
