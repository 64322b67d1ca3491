//! Markdown and the HTML page.

use crate::objects::*;
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>|[a](http://b)*@team";

fn rendered(format: &str) -> String {
    let named = node("a1", 1).with("metadata/labels/pool", MARKUP);
    let objects = [named, deployment("web", 3, 600).with("metadata/name", MARKUP)];
    piped(&format!("place - -o {format}"), stream(&objects)).stdout
}

#[test]
fn every_question_has_a_page_with_its_answer_first_and_a_chart() {
    let questions = [
        "place",
        "explain --pod shop/web-3",
        "simulate --do 'fail general-a1'",
        "survive --by pool",
        "headroom --of datasets/examples/search.yaml",
        "grow",
        "shrink",
        "audit --usage datasets/examples/shop-usage.json",
        "diff --head datasets/examples/shop-next.yaml",
        "cost --catalog datasets/examples/catalog.csv",
        "forecast --growth 9% --months 3",
    ];
    for line in questions.map(|question| format!("{question} {SHOP}")) {
        let [text, markdown, html] = ["table", "markdown", "html"].map(|it| podfit(&format!("{line} -o {it}")));
        let (answer, verdict) = (text.stdout.lines().next().unwrap(), if text.code == 0 { "Yes" } else { "No" });
        assert_eq!([markdown.code, html.code], [text.code; 2]);
        let badges = [format!("**{verdict}.** "), format!("{verdict}</p>")];
        let [bold, badge] = if line.starts_with("cost") { Default::default() } else { badges };
        assert_eq!(markdown.stdout.lines().next().unwrap(), format!("{bold}{answer}"));
        let parts = [&format!("{badge}<h1>{answer}</h1>"), "<svg", "<details>", "<h2>Assumptions"];
        let places = parts.map(|part| html.stdout.find(part).unwrap_or_else(|| panic!("{line} lacks {part}")));
        assert!(places.is_sorted(), "{line}");
        assert!(["src=", "href=", "url(", "<script", "NaN"].iter().all(|it| !html.stdout.contains(it)), "{line}");
    }
}

#[test]
fn names_stay_text() {
    let (html, markdown) = (rendered("html"), rendered("markdown"));
    assert!(html.contains("<dt>&lt;img src=x onerror=alert(1)&gt;") && !html.contains("<img"));
    let escaped = "&lt;img src=x onerror=alert(1)&gt;\\|\\[a\\](http\\://b)\\*@\u{2060}team";
    assert!(markdown.contains(&format!("| deployment/{escaped} |")), "{markdown}");
    assert!(!markdown.contains('<') && !markdown.contains("@team"));
}

#[test]
fn markdown_fits_a_comment_and_a_table_is_whole() {
    let unplaced =
        (0..30).map(|it| deployment("web", 1, 5000).with("metadata/name", format!("{it}{}", "w".repeat(2000))));
    let objects = stream(&Vec::from_iter(unplaced.chain([node("a1", 1)])));
    let comment = piped("place - -o markdown", &*objects).stdout;
    assert!(comment.len() < 65_536 && comment.contains("… and more"));
    assert_eq!(piped("place - -o markdown --table workloads", objects).stdout.lines().count(), 32);
}

#[test]
fn a_file_takes_the_format_of_its_extension() {
    let scratch = Scratch::new();
    for (name, start) in [("plan.md", "**No.**"), ("plan.html", "<!doctype html>")] {
        podfit(&format!("place {SHOP} --out {}", scratch.path(name)));
        assert!(read(scratch.path(name)).starts_with(start));
    }
}
