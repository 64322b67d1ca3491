//! Real use as monitoring exports it: Prometheus's JSON, `kubectl top`, VerticalPodAutoscalers, or a table.

mod prometheus;
mod series;
mod top;

pub use series::{MEASURED, Series, Subject};

use super::load::load;
use super::source::Source;
use super::table::{Contents, Table, TableSource};
use crate::error::{Error, Result, Warnings};
use crate::model::{Object, VerticalAutoscaler, amount_of};
use crate::runtime::Runtime;

pub enum Export {
    Table(Table),
    Series(Vec<Series>),
}

/// `columns` are those that a table may have, and `namespace` is for whatever names none.
pub fn open(
    source: &TableSource,
    columns: &[&'static str],
    namespace: &str,
    warnings: &mut Warnings,
) -> Result<Export> {
    let has_autoscalers = |text: &str| text.contains("VerticalPodAutoscaler");
    let is_json = |text: &str| text.trim_start().starts_with(['{', '[']);
    let text = match source.table_unless(columns, |text| is_json(text) || top::is_top(text) || has_autoscalers(text))? {
        Contents::Table(table) => return Ok(Export::Table(table)),
        Contents::Text(text) => text,
    };
    let file = source.name();
    let series = if has_autoscalers(&text) {
        let objects =
            load(&[Source::bytes(&file, text.into_bytes())], Some(namespace), false, &Runtime::alone(), warnings)?;
        let of = |object: &Object| if let Object::VerticalAutoscaler(it) = object { recommended(it) } else { vec![] };
        Ok(objects.iter().flatten().flat_map(of).collect())
    } else if is_json(&text) {
        prometheus::read(&text, &file, namespace, warnings)
    } else {
        top::read(&text, namespace)
    };
    match series.map_err(|error| error.in_file(&file))? {
        series if series.is_empty() => Err(Error::input("has no samples and no recommendations").in_file(file)),
        series => Ok(Export::Series(series)),
    }
}

fn recommended(autoscaler: &VerticalAutoscaler) -> Vec<Series> {
    let pairs = autoscaler.recommendations.iter().flat_map(|it| [(it, 0), (it, 1)]);
    let series = pairs.filter_map(|(it, resource)| {
        Some(Series {
            namespace: autoscaler.namespace.clone(),
            name: autoscaler.target_name.clone(),
            subject: Subject::Recommended,
            container: Some(it.container.clone()),
            resource,
            amounts: vec![amount_of(MEASURED[resource], it.target.get(MEASURED[resource])?)],
        })
    });
    series.collect()
}
