//! A whole result as one HTML page that loads nothing: the answer, then charts, tables and assumptions.

use super::figure;
use super::html::{blocks, escaped};
use crate::report::charts::charts;
use crate::report::page::{Block, Page, counted, decimal, moved};
use crate::report::{NamedTable, Report, cluster};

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
    let verdict = report.verdict().map(|word| format!("<p class=\"verdict {}\">{word}</p>", word.to_lowercase()));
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
         <header>{}<h1>{title}</h1>{lead}</header>\n\
         {body}{}</main></body></html>\n",
        include_str!("document.css"),
        verdict.unwrap_or_default(),
        section("Assumptions", &assumptions(report)),
    )
}

fn section(heading: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("<section><h2>{heading}</h2>{body}</section>\n") }
}

/// The figures that say something, with a before and its after in one tile. Timings would make no two pages alike.
fn summary(report: &Report) -> String {
    let number = |name: &str| report.get(name)?.as_f64();
    let pair = |name: &str| Some([number(&format!("{name}_before"))?, number(&format!("{name}_after"))?]);
    let tile = |(name, _): (&str, _)| {
        let stem = name.strip_suffix("_before").or(name.strip_suffix("_after")).unwrap_or(name);
        let (name, figure) = match pair(stem) {
            Some(pair) if name.ends_with("_before") => (stem, moved(pair.map(decimal))),
            Some(_) if name != stem => return None,
            _ if matches!(name, "load_seconds" | "place_seconds") => return None,
            _ => (name, decimal(number(name).filter(|figure| *figure != 0.0)?)),
        };
        Some(format!("<div><dt>{}</dt><dd>{figure}</dd></div>", escaped(&name.replace('_', " "))))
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
