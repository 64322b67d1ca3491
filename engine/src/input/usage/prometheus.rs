//! The answers of Prometheus's `query_range` and `query`, one after another, or the bare list that `promtool` prints.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::series::{MEASURED, Series, Subject};
use crate::error::{Error, Result, Warnings};

/// No container uses this many cores, and none runs in so few bytes.
const CORES_OR_BYTES: f64 = 10_000.0;

#[derive(Deserialize)]
struct Answer<'a> {
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(borrow)]
    data: Option<Data<'a>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    result: Vec<Samples<'a>>,
}

#[derive(Deserialize)]
struct Samples<'a> {
    metric: BTreeMap<String, String>,
    #[serde(borrow, default)]
    values: Vec<(f64, &'a str)>,
    #[serde(borrow)]
    value: Option<(f64, &'a str)>,
}

pub fn read(text: &str, file: &str, namespace: &str, warnings: &mut Warnings) -> Result<Vec<Series>> {
    let misread = |cause: serde_json::Error| Error::input(format!("expected an answer of Prometheus: {cause}"));
    let mut all = Vec::<Samples>::new();
    if text.trim_start().starts_with('[') {
        all = serde_json::from_str(text).map_err(misread)?;
    } else {
        for answer in serde_json::Deserializer::from_str(text).into_iter::<Answer>() {
            let Answer { error, warnings: said, data } = answer.map_err(misread)?;
            let why = error.map_or("expected an answer of Prometheus, with data.result".into(), |error| {
                format!("Prometheus answered with an error: {error:.200}")
            });
            all.extend(data.ok_or_else(|| Error::input(why))?.result);
            if let Some(first) = said.first() {
                warnings.raise("prometheus-warning", file, || format!("{file}: Prometheus warned: {first:.200}"));
            }
        }
    }
    // `POD` is the pause container.
    all.retain(|it| it.label(&["container", "container_name"]) != Some("POD"));
    let is_named = |it: &Samples| it.label(&["pod", "pod_name", "workload"]).is_some();
    if !all.is_empty() && !all.iter().any(is_named) {
        return Err(Error::input("no series has the label pod or workload: sum by (namespace, pod, container)"));
    }
    let mut series = Vec::new();
    for samples in all.iter().filter(|it| is_named(it)) {
        let (pod, values) = (samples.label(&["pod", "pod_name"]), samples.numbers()?);
        let Some(highest) = values.iter().copied().reduce(f64::max) else { continue };
        let resource = samples.resource(highest, file, warnings)?;
        series.push(Series {
            namespace: samples.label(&["namespace"]).unwrap_or(namespace).into(),
            name: pod.or(samples.label(&["workload"])).unwrap_or_default().into(),
            subject: if pod.is_some() { Subject::Pod } else { Subject::Workload },
            container: samples.label(&["container", "container_name"]).map(Into::into),
            resource,
            amounts: values.iter().map(|value| (value * [1000.0, 1.0][resource]).round() as i64).collect(),
        });
    }
    Ok(series)
}

impl Samples<'_> {
    fn label(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().filter_map(|key| self.metric.get(*key)).map(String::as_str).find(|value| !value.is_empty())
    }

    /// Without gaps such as `NaN`. A counter gives its rates, leaving out the steps in which it began again.
    fn numbers(&self) -> Result<Vec<f64>> {
        let number = |(time, text): &(f64, &str)| match text.parse::<f64>() {
            Ok(value) => Ok((*time, value)),
            Err(_) => Err(Error::input(format!("the sample {text:.60?} is no number"))),
        };
        let timed = self.values.iter().chain(&self.value).map(number).collect::<Result<Vec<_>>>()?;
        let mut values = match self.label(&["__name__"]).is_some_and(|name| name.ends_with("_total")) {
            true => Vec::from_iter(timed.windows(2).map(|it| (it[1].1 - it[0].1) / (it[1].0 - it[0].0))),
            false => Vec::from_iter(timed.iter().map(|(_, value)| *value)),
        };
        values.retain(|value| (0.0..f64::INFINITY).contains(value));
        Ok(values)
    }

    /// Prometheus drops the name of whatever it computes, and then only the size of the samples tells.
    fn resource(&self, highest: f64, file: &str, warnings: &mut Warnings) -> Result<usize> {
        if let Some(name) = self.label(&["resource", "__name__"]) {
            let found = MEASURED.iter().position(|resource| name.contains(resource));
            return found.ok_or_else(|| Error::input(format!("the metric {name:.100?} is neither cpu nor memory")));
        }
        let (resource, stem) = (usize::from(highest >= CORES_OR_BYTES), file.rsplit('/').next().unwrap_or(file));
        let says = ["cpu", "mem"].map(|word| stem.to_lowercase().contains(word));
        if says[0] != says[1] && (says[resource] || highest == 0.0) {
            return Ok(usize::from(says[1]));
        }
        warnings.raise("guessed-metric", file, || {
            format!("{file}: series have no label resource, so small values are read as cores and large ones as bytes")
        });
        Ok(resource)
    }
}
