//! What `kubectl top pods` prints, once or appended again and again.

use super::series::{MEASURED, Series, Subject};
use crate::error::{Error, Result};
use crate::model::{Quantity, amount_of};

const AMOUNTS: [&str; 2] = ["CPU(cores)", "MEMORY(bytes)"];

pub fn is_top(text: &str) -> bool {
    text.trim_start().lines().next().is_some_and(is_header)
}

fn is_header(line: &str) -> bool {
    line.split_whitespace().any(|word| word == AMOUNTS[0])
}

pub fn read(text: &str, namespace: &str) -> Result<Vec<Series>> {
    let (mut header, mut series) = (Vec::new(), Vec::new());
    for (line, number) in text.lines().zip(1..) {
        let words = Vec::from_iter(line.split_whitespace());
        let fault = |message: String| Error::input(message).at_line(number);
        if is_header(line) {
            if line.contains('%') {
                return Err(fault("is of nodes: expected the output of `kubectl top pods -A --containers`".into()));
            }
            header = words;
        } else if words.len() == header.len() && !words.is_empty() {
            let cell = |name: &str| Some(words[header.iter().position(|it| *it == name)?]);
            // With --containers, NAME is the container's.
            let (pod, container) = cell("POD").map_or((cell("NAME"), None), |pod| (Some(pod), cell("NAME")));
            for (resource, column) in AMOUNTS.into_iter().enumerate() {
                let amount = cell(column).and_then(|it| it.parse().ok()).filter(|it| *it >= Quantity::ZERO);
                let amount = amount.ok_or_else(|| fault("expected a quantity".into()).in_field(column))?;
                series.push(Series {
                    namespace: cell("NAMESPACE").unwrap_or(namespace).into(),
                    name: pod.ok_or_else(|| fault("the header has no NAME".into()))?.into(),
                    subject: Subject::Pod,
                    container: container.map(Into::into),
                    resource,
                    amounts: vec![amount_of(MEASURED[resource], amount)],
                });
            }
        } else if !words.iter().all(|word| is_part_of_a_sum(word)) {
            return Err(fault(format!("has {} columns, and the header {}", words.len(), header.len())));
        }
    }
    Ok(series)
}

/// `--sum` adds a rule, and then totals with no name.
fn is_part_of_a_sum(word: &str) -> bool {
    word.starts_with('_') || word.parse::<Quantity>().is_ok()
}
