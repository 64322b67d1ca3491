//! Catalogs of instance types, as tables or as the clouds' own commands print them, and price lists.

mod listings;
mod prices;
mod table;

pub use prices::PriceList;

use super::table::{Contents, TableSource};
use crate::error::{Error, Result, Warnings};
use crate::model::{InstanceType, Text};

/// `zones` are those of a row that names none. Without a price list, the catalog must have prices of its own.
pub fn instance_types(
    source: &TableSource,
    zones: &[Text],
    list: Option<&PriceList>,
    warnings: &mut Warnings,
) -> Result<Vec<InstanceType>> {
    let types = match source.table_unless(table::COLUMNS, |text| text.trim_start().starts_with(['{', '[']))? {
        Contents::Table(rows) => table::read(rows, zones, list, warnings)?,
        Contents::Text(text) => {
            let types = listings::read(&text).map_err(|error| error.in_file(source.name()))?;
            if list.is_none() {
                return Err(
                    Error::input("a cloud's list has no prices: give them with --prices").in_file(source.name())
                );
            }
            types
        }
    };
    if types.is_empty() {
        return Err(Error::input("the catalog has no rows").in_file(source.name()));
    }
    Ok(types)
}
