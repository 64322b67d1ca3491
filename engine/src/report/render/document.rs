//! A whole result as one HTML page that loads nothing: the answer, then charts, tables and assumptions.

use super::figure;
use super::html::{blocks, escaped};
use crate::report::charts::charts;
use crate::report::page::{Block, Page, counted, decimal};
use crate::report::{NamedTable, Report, Value, cluster};

/// How many rows of each table the page has, unless one table was asked for.
const ROWS: usize = 200;

/// The browser enforces that nothing is run and nothing fetched.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn render(report: &Report, only: Option<&NamedTable>) -> String {
    let page = report.page();
    let opening = page.blocks.iter().take_while(|block| matches!(block, Block::Line { .. })).count();
    let (answer, details) = page.blocks.split_at(opening);
    let (title, lead) = match answer {
        [Block::Line { text, .. }, lead @ ..] => (escaped(text), blocks(lead)),
        _ => Default::default(),
    };
    let (class, verdict) = if report.ok() { ("yes", "Yes") } else { ("no", "No") };
    let body = match only {
        Some(named) => section(named.name, &blocks(&Page::of_table(&named.table, usize::MAX).blocks)),
        None => {
            let charts = charts(|name| report.table(name).ok(), &cluster::nodes(&report.world.snapshot));
            let figures: String = charts.iter().map(figure::render).collect();
            let tables: String = report.tables.iter().map(folded).collect();
            let (details, tables) = (section("Details", &blocks(details)), section("Tables", &tables));
            format!("{}<div class=\"charts\">{figures}</div>\n{details}{tables}", summary(report))
        }
    };
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <title>podfit: {title}</title>\n<style>\n{}</style></head>\n<body><main>\n\
         <header><p class=\"verdict {class}\">{verdict}</p><h1>{title}</h1>{lead}</header>\n\
         {body}{}</main></body></html>\n",
        include_str!("document.css"),
        section("Assumptions", &assumptions(report)),
    )
}

fn section(heading: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("<section><h2>{heading}</h2>{body}</section>\n") }
}

/// The figures that say something. Timings would make no two pages alike.
fn summary(report: &Report) -> String {
    let tile = |(name, value): (&str, &Value<'_>)| {
        let figure = value.as_f64().filter(|it| *it != 0.0 && !matches!(name, "load_seconds" | "place_seconds"))?;
        Some(format!("<div><dt>{}</dt><dd>{}</dd></div>", escaped(&name.replace('_', " ")), decimal(figure)))
    };
    format!("<dl class=\"summary\">{}</dl>\n", report.summary().filter_map(tile).collect::<String>())
}

fn folded(NamedTable { name, table }: &NamedTable) -> String {
    if table.is_empty() {
        return String::new();
    }
    let (size, rows) = (counted(table.len(), "row"), blocks(&Page::of_table(table, ROWS).blocks));
    format!("<details><summary>{name} <small>{size}</small></summary>{rows}</details>\n")
}

fn assumptions(report: &Report) -> String {
    let warnings = report.warnings().map(|it| format!("<li>{} <code>{}</code></li>", escaped(&it.message), it.code));
    let ties = match report.runtime.seed {
        Some(seed) => format!("a draw with the seed {seed}"),
        None => "the first name, where a real scheduler draws".to_owned(),
    };
    format!(
        "<ul>{}<li>Pods are placed by what they request, as Kubernetes places them. A tie goes to {ties}.</li>\
         <li>Worked out by podfit {} from its input alone. No cluster was contacted or changed.</li></ul>",
        warnings.collect::<String>(),
        env!("CARGO_PKG_VERSION"),
    )
}
