//! A table of prices by type and region.

use std::cell::Cell;
use std::collections::BTreeMap;

use ahash::AHashMap;

use crate::error::{Error, Result, Warnings};
use crate::input::table::{Column, Money, Row, Table, TableSource};
use crate::model::{Price, Text};

const COLUMNS: &[&str] = &["type", "region", "on_demand", "price", "spot"];
const MOST_PRICE: f64 = 1e12;

/// Each price with its line, by region and then by type in lower case. A row that names no region is under "".
pub struct PriceList(BTreeMap<Text, AHashMap<String, (Price, u64)>>);

impl PriceList {
    pub fn read(source: &TableSource, warnings: &mut Warnings) -> Result<Self> {
        let table = Table::open(source, COLUMNS)?;
        let (name, region, spot) = (table.require("type")?, table.column("region"), table.column("spot"));
        let on_demand = table.column("on_demand").or(table.column("price"));
        if on_demand.or(spot).is_none() {
            table.require("on_demand")?;
        }
        let (mut regions, reader) = (BTreeMap::<Text, AHashMap<_, _>>::new(), Prices::default());
        for row in table.rows() {
            let entry = (reader.read(row, on_demand, spot)?, row.line());
            let prices = regions.entry(row.text(region).to_ascii_lowercase().into()).or_default();
            if let Some((_, line)) = prices.insert(row.filled(name)?.to_ascii_lowercase(), entry) {
                return Err(row.error(name, format!("row {line} also has a price for {:.60?}", row.text(name))));
            }
        }
        if regions.is_empty() {
            return Err(Error::input("the price list has no rows").in_file(table.name()));
        }
        table.check(warnings);
        Ok(Self(regions))
    }

    /// In name order.
    pub fn regions(&self) -> impl Iterator<Item = &Text> {
        self.0.keys().filter(|region| !region.is_empty())
    }

    /// Each type that has a price in the region, in lower case.
    pub fn in_region(&self, region: Option<&Text>) -> AHashMap<String, Price> {
        let lists = [Some(""), region.map(Text::as_str)].into_iter().filter_map(|region| self.0.get(region?));
        lists.flatten().map(|(name, (price, _))| (name.clone(), *price)).collect()
    }
}

/// Reads prices, which must all be in one currency.
#[derive(Default)]
pub(super) struct Prices {
    /// The first currency that was named, and its line.
    currency: Cell<Option<(&'static str, u64)>>,
}

impl Prices {
    pub fn read(&self, row: Row, on_demand: Option<Column>, spot: Option<Column>) -> Result<Price> {
        Ok(Price { on_demand: self.one(row, on_demand)?, spot: self.one(row, spot)? })
    }

    fn one(&self, row: Row, column: Option<Column>) -> Result<Option<f64>> {
        let (Some(column), Some(Money { amount, currency })) = (column, row.get(column)?) else { return Ok(None) };
        let refuse = |why: &str| Err(row.error(column, format!("{:?}: {why}", row.text(column))));
        match (self.currency.get(), currency) {
            (Some((first, line)), Some(own)) if first != own => return refuse(&format!("row {line} is in {first}")),
            (None, Some(own)) => self.currency.set(Some((own, row.line()))),
            _ => {}
        }
        match amount {
            ..0.0 => refuse("must not be negative"),
            ..=MOST_PRICE => Ok(Some(amount.abs())),
            _ => refuse("must be at most 1e12"),
        }
    }
}
