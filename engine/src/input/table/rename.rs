//! Other people's columns, under podfit's names.

use std::cell::Cell;
use std::str::FromStr;

use super::cell::Cells;
use super::header::{column_name, quoted};
use super::rows::Table;
use super::source::TableSource;
use crate::error::{Error, Result};

/// `ours=theirs`, or `ours=theirs:UNIT` to put a unit behind each number, or `ours=:VALUE` for one value throughout.
#[derive(Debug)]
pub struct Rename {
    ours: String,
    theirs: String,
    suffix: String,
    is_used: Cell<bool>,
}

impl FromStr for Rename {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (ours, rest) = text.split_once('=').unwrap_or_default();
        let (theirs, suffix) = rest.rsplit_once(':').unwrap_or((rest, ""));
        let [ours, theirs, suffix] = [ours, theirs, suffix].map(|part| part.trim().to_owned());
        if ours.is_empty() || theirs.is_empty() && suffix.is_empty() {
            return Err(Error::usage(format!("the column {}: expected OURS=THEIRS, as in cpu=cores", quoted(text))));
        }
        Ok(Self { ours, theirs, suffix, is_used: Cell::new(false) })
    }
}

impl Rename {
    /// To be asked once the tables have been read.
    pub fn require_used(&self) -> Result<()> {
        let (ours, theirs) = (quoted(&self.ours), quoted(&self.theirs));
        let why = || {
            format!("cannot read {theirs} as {ours}: no table of nodes or pods both has the one and takes the other")
        };
        self.is_used.get().then_some(()).ok_or_else(|| Error::usage(why()))
    }
}

impl Table {
    /// As [`open`](Self::open), with those of `renames` that it has the columns for.
    pub fn open_renamed(source: &TableSource, known: &[&str], renames: &[Rename]) -> Result<Self> {
        let theirs = renames.iter().map(|it| it.theirs.as_str()).filter(|name| !name.is_empty());
        let wanted = Vec::from_iter(known.iter().copied().chain(theirs));
        let mut table = Self::open(source, &wanted)?;
        let mut made = Vec::new();
        for rename in renames {
            let name = column_name(&rename.theirs, &wanted);
            let from = table.columns.iter().find(|cells| Some(&cells.name) == name.as_ref());
            let ours = column_name(&rename.ours, known).filter(|_| from.is_some() || rename.theirs.is_empty());
            // One value throughout is only for a table that lacks the column.
            let Some(ours) = ours.filter(|ours| from.is_some() || table.column(ours).is_none()) else { continue };
            let mut cells = Cells::new(ours, from.map_or(usize::MAX, |from| from.position));
            cells.is_from_semicolons = from.is_some_and(|from| from.is_from_semicolons);
            for row in 0..table.rows().len() {
                let text = from.map(|from| from.get(row));
                cells.text.push_str(text.unwrap_or_default());
                cells.text.push_str(if text == Some("") { "" } else { &rename.suffix });
                cells.ends.push(cells.text.len().try_into().map_err(|_| Error::limit("a column is past its limit"))?);
            }
            rename.is_used.set(true);
            made.push(cells);
        }
        table.columns.retain(|cells| made.iter().all(|it| it.name != cells.name && it.position != cells.position));
        for cells in made.into_iter().rev() {
            table.headings.get_mut(cells.position).into_iter().for_each(|heading| *heading = cells.name.to_string());
            if table.column(&cells.name).is_none() {
                table.columns.push(cells);
            }
        }
        Ok(table.narrowed(known))
    }
}
