//! A chart as HTML. The marks are SVG that stretches, and the words are HTML, so that they keep their size on a phone.

use super::html::escaped;
use crate::report::charts::{Chart, Shape, Tone, Unit};
use crate::report::page::decimal;

/// A line has at most about twice this many corners.
const STEPS: f64 = 500.0;

pub(super) fn render(chart: &Chart) -> String {
    let is_seen = |part: &usize| chart.rows.iter().any(|(_, values)| values[*part] > 0.0);
    let parts = Vec::from_iter((0..chart.recipe.parts.len()).filter(is_seen));
    let named = parts.iter().map(|part| chart.recipe.parts[*part]).filter(|(_, name, _)| !name.is_empty());
    let legend: String =
        named.map(|(_, name, tone)| format!("<span class=\"{}\">{name}</span>", class(tone))).collect();
    let marks = if chart.recipe.shape == Shape::Steps { lines(chart, &parts) } else { bars(chart, &parts) };
    format!("<figure><figcaption>{}</figcaption><p class=\"legend\">{legend}</p>{marks}</figure>", chart.title)
}

fn class(tone: Tone) -> &'static str {
    ["main", "other", "former", "bad"][tone as usize]
}

fn bars(Chart { recipe, rows, .. }: &Chart, parts: &[usize]) -> String {
    let stacks = Vec::from_iter(parts.chunks(if recipe.shape == Shape::Stacked { parts.len() } else { 1 }));
    let lengths = rows.iter().flat_map(|(_, values)| stacks.iter().map(|it| it.iter().map(|at| values[*at]).sum()));
    let longest = lengths.fold(if recipe.unit == Unit::Share { 1.0 } else { f64::MIN_POSITIVE }, f64::max);
    let bar = |values: &[f64], stack: &[usize]| {
        let (mut start, mut marks, mut figures) = (0.0, String::new(), Vec::new());
        for part in stack.iter().copied().filter(|part| stack.len() == 1 || values[*part] > 0.0) {
            let (width, class) = (100.0 * values[part] / longest, class(recipe.parts[part].2));
            marks += &format!("<rect class=\"{class}\" x=\"{start:.2}%\" width=\"{width:.2}%\" height=\"100%\"/>");
            figures.push(recipe.unit.show(values[part]));
            start += width;
        }
        format!("<svg aria-hidden=\"true\">{marks}</svg><span>{}</span>", figures.join(" + "))
    };
    let row = |(label, values): &(String, Vec<f64>)| {
        let bars: String = stacks.iter().map(|stack| bar(values, stack)).collect();
        format!("<dt>{}</dt><dd>{bars}</dd>", escaped(label))
    };
    format!("<dl class=\"bars\">{}</dl>", rows.iter().map(row).collect::<String>())
}

fn lines(Chart { recipe, rows, .. }: &Chart, parts: &[usize]) -> String {
    let times = Vec::from_iter(rows.iter().map(|(label, _)| label.parse().unwrap_or(0.0)));
    let (first, last) = (times[0], times[times.len() - 1]);
    let top = rows.iter().flat_map(|(_, values)| values).copied().fold(f64::MIN_POSITIVE, f64::max);
    let line = |part: &usize| {
        let place = |(time, (_, values)): (&f64, &(String, Vec<f64>))| {
            (((time - first) / (last - first) * STEPS).round(), 100.0 - 100.0 * values[*part] / top)
        };
        let points = Vec::from_iter(times.iter().zip(rows).map(place));
        // Of the points that share a step, the highest and the last are enough to draw.
        let step = |same: &[(f64, f64)]| {
            let ((x, end), highest) = (same[same.len() - 1], same.iter().map(|(_, y)| *y).fold(100.0, f64::min));
            format!("H{x}V{highest:.1}V{end:.1}")
        };
        let path: String = points.chunk_by(|one, next| one.0 == next.0).map(step).collect();
        format!("<path class=\"{}\" d=\"M0 {:.1}{path}h10\"/>", class(recipe.parts[*part].2), points[0].1)
    };
    format!(
        "<div class=\"lines\"><p class=\"y\"><span>{}</span><span>{}</span><span>0</span></p>\
         <svg viewBox=\"0 0 {} 100\" preserveAspectRatio=\"none\" aria-hidden=\"true\">{}</svg>\
         <p class=\"x\"><span>{}</span><span>{}</span><span>{}</span></p></div>",
        recipe.unit.show(top),
        recipe.unit.show(top / 2.0),
        STEPS + 10.0,
        parts.iter().map(line).collect::<String>(),
        decimal(first),
        decimal((first + last) / 2.0),
        decimal(last),
    )
}
