//! A table of prices by type and region.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use ahash::AHashMap;

use crate::error::{Error, Result, Warnings};
use crate::input::table::{Column, Money, Row, Table, TableSource};
use crate::model::{Price, Text};

const COLUMNS: &[&str] = &["type", "region", "on_demand", "price", "spot"];
const MOST_PRICE: f64 = 1e12;

pub struct PriceList {
    /// Each price with its line, by region and then by type in lower case. A row that names no region is under "".
    regions: BTreeMap<Text, AHashMap<String, (Price, u64)>>,
    currency: Option<&'static str>,
}

impl PriceList {
    pub fn read(source: &TableSource, warnings: &mut Warnings) -> Result<Self> {
        let table = Table::open(source, COLUMNS)?;
        let (name, region) = (table.require("type")?, table.column("region"));
        let reader = Prices::of(&table, ["on_demand", "price"], None, warnings);
        if !reader.has_column() {
            table.require("on_demand")?;
        }
        let mut regions = BTreeMap::<Text, AHashMap<_, _>>::new();
        for row in table.rows() {
            let entry = (reader.read(row)?, row.line());
            let prices = regions.entry(row.text(region).to_ascii_lowercase().into()).or_default();
            if let Some((_, line)) = prices.insert(row.filled(name)?.to_ascii_lowercase(), entry) {
                return Err(row.error(name, format!("row {line} also has a price for {:.60?}", row.text(name))));
            }
        }
        if regions.is_empty() {
            return Err(Error::input("the price list has no rows").in_file(table.name()));
        }
        table.check(warnings);
        Ok(Self { regions, currency: reader.currency.get().map(|(code, _)| *code) })
    }

    /// In name order.
    pub fn regions(&self) -> impl Iterator<Item = &Text> {
        self.regions.keys().filter(|region| !region.is_empty())
    }

    /// Each type that has a price in the region, in lower case.
    pub fn in_region(&self, region: Option<&Text>) -> AHashMap<String, Price> {
        let lists = [Some(""), region.map(Text::as_str)].into_iter().filter_map(|region| self.regions.get(region?));
        lists.flatten().map(|(name, (price, _))| (name.clone(), *price)).collect()
    }
}

/// Reads the prices of one table, which must all be in one currency.
pub(super) struct Prices {
    on_demand: Option<Column>,
    spot: Option<Column>,
    /// The first currency that was named, and where.
    currency: OnceCell<(&'static str, String)>,
}

impl Prices {
    /// `names` are those of the ordinary price. The currency must be that of `list` too.
    pub fn of(table: &Table, names: [&str; 2], list: Option<&PriceList>, warnings: &mut Warnings) -> Self {
        let listed = list.and_then(|list| list.currency).map(|code| (code, "the price list".to_owned()));
        let currency = listed.map(OnceCell::from).unwrap_or_default();
        let prices = Self { on_demand: table.either(names, warnings), spot: table.column("spot"), currency };
        prices.doubt(table, warnings);
        prices
    }

    pub fn has_column(&self) -> bool {
        self.on_demand.or(self.spot).is_some()
    }

    pub fn read(&self, row: Row) -> Result<Price> {
        Ok(Price { on_demand: self.one(row, self.on_demand)?, spot: self.one(row, self.spot)? })
    }

    fn one(&self, row: Row, column: Option<Column>) -> Result<Option<f64>> {
        let (Some(column), Some(Money { amount, currency })) = (column, row.get(column)?) else { return Ok(None) };
        let refuse = |why: &str| Err(row.error(column, format!("{:?}: {why}", row.text(column))));
        if let Some(own) = currency {
            let (first, place) = self.currency.get_or_init(|| (own, format!("row {}", row.line())));
            if *first != own {
                return refuse(&format!("{place} is in {first}"));
            }
        }
        match amount {
            ..0.0 => refuse("must not be negative"),
            ..=MOST_PRICE => Ok(Some(amount.abs())),
            _ => refuse("must be at most 1e12"),
        }
    }

    /// Exports write 0 for a type that is not sold, which would then beat every other.
    fn doubt(&self, table: &Table, warnings: &mut Warnings) {
        let amount = |row: Row, column: Column| row.need::<Money>(column).ok().map(|it| it.amount);
        let mut warn = |row: Row, column, why: &str| {
            warnings.raise("implausible-price", table.name(), || row.error(column, why).to_string());
        };
        for column in self.on_demand.into_iter().chain(self.spot) {
            if let Some(row) = table.rows().find(|row| amount(*row, column) == Some(0.0)) {
                warn(row, column, "0 is read as free; leave the cell empty if there is no price");
            }
        }
        let Some((on_demand, spot)) = self.on_demand.zip(self.spot) else { return };
        let mut pairs = table.rows().filter_map(|row| Some((row, amount(row, spot)? > amount(row, on_demand)?)));
        if let Some((row, true)) = pairs.next().filter(|_| pairs.all(|(_, is_dearer)| is_dearer)) {
            warn(row, spot, "every spot price is above the ordinary one; are the columns swapped?");
        }
    }
}
