//! The manual says what podfit does.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::support::*;

fn pages() -> Vec<PathBuf> {
    let others = ["README.md", "datasets/README.md", "benches/oracle/README.md"].map(|page| root().join(page));
    files_under("docs").into_iter().chain(others).filter(|page| page.extension().is_some_and(|it| it == "md")).collect()
}

/// The text of each block of code in a language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// A line of `…` stands for any lines, and a line that ends in it for any line that starts so.
fn is_shown(output: &[&str], shown: &[&str]) -> bool {
    match (output, shown) {
        (_, []) => output.is_empty(),
        (_, ["…", rest @ ..]) => (0..=output.len()).any(|skipped| is_shown(&output[skipped..], rest)),
        ([line, output @ ..], [first, rest @ ..]) => {
            first.strip_suffix('…').map_or(line == first, |start| line.starts_with(start)) && is_shown(output, rest)
        }
        ([], _) => false,
    }
}

#[test]
fn each_command_prints_what_is_shown() {
    let mut count = 0;
    for block in pages().iter().flat_map(|page| blocks(&read(page), "console")) {
        for example in block.replace("\\\n", "").split("$ podfit ").skip(1) {
            let (line, shown) = example.split_once('\n').unwrap();
            let run = podfit(line);
            let output = Vec::from_iter(run.stderr.lines().chain(run.stdout.lines()));
            assert!(
                is_shown(&output, &Vec::from_iter(shown.trim_end().lines())),
                "podfit {line}\n{}",
                output.join("\n")
            );
            count += 1;
        }
    }
    assert!(count >= 10);
}

/// The arguments of each podfit command whose output is not shown: those in `sh` blocks, and those within a sentence.
fn unshown_commands(page: &str) -> Vec<String> {
    let scripts = blocks(page, "sh").concat().replace("\\\n", "");
    let prose = String::from_iter(page.split("```").step_by(2));
    let commands = scripts.lines().flat_map(|line| line.split(" | ")).chain(prose.split('`').skip(1).step_by(2));
    // With no arguments, it is only the name of a command.
    commands.filter_map(|it| it.strip_prefix("podfit ")).filter(|it| it.contains(' ')).map(str::to_owned).collect()
}

/// The files that the manual takes its reader to have.
fn readers_files(cluster: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.file("dump.json", cluster);
    scratch.file("release.yaml", read("datasets/examples/shop-next.yaml"));
    scratch.file("week.json", read("datasets/examples/shop-usage.json"));
    scratch.file("types.json", r#"[{"name": "x1-standard-4", "guestCpus": 4, "memoryMb": 16384, "zone": "zone-a"}]"#);
    scratch.file("prices.csv", "type,on_demand\nx1-standard-4,0.2\n");
    scratch.file("openb_node_list_all_node.csv", "sn,cpu_milli,memory_mib,gpu,model\na,8000,32768,2,T4\n");
    let columns = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time";
    scratch.file("openb_pod_list_default.csv", format!("{columns}\np,1000,1024,1,500,,0,60\n"));

    let (mut bundle, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(cluster.len() as u64);
    bundle.append_data(&mut header, "bundle/cluster-resources/nodes.json", cluster.as_bytes()).unwrap();
    scratch.file("support-bundle-2026-01-01T00_00_00.tar.gz", gzipped(&bundle.into_inner().unwrap()));
    scratch
}

#[test]
fn each_other_command_gives_an_answer() {
    let mut cluster = Vec::new();
    podfit::Cluster::load([root().join(SHOP)]).unwrap().write(&mut cluster).unwrap();
    let scratch = readers_files(std::str::from_utf8(&cluster).unwrap());
    let commands = Vec::from_iter(pages().iter().flat_map(|page| unshown_commands(&read(page))));
    for line in &commands {
        // What is piped in is a release if the command has the dump, and otherwise the cluster.
        let stdin = if line.contains("dump.json") { "release.yaml" } else { "dump.json" };
        let run = piped_in(scratch.path(""), line, read(scratch.path(stdin)));
        assert!(run.code < 2, "podfit {line}\n{}", run.stderr);
    }
    assert!(commands.len() >= 10, "{commands:?}");
}

#[test]
fn each_flag_and_each_table_has_its_entry() {
    let (manual, overview) = (String::from_iter(pages().iter().map(read)), read("docs/commands.md"));
    let flags = |text: &str| {
        let words = text.split(|it: char| !it.is_ascii_lowercase() && it != '-');
        BTreeSet::from_iter(words.filter(|word| word.starts_with("--")).map(str::to_owned))
    };
    let (known, usage) = (flags(&manual), podfit("--help").stdout);
    let listed = usage.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for command in listed.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help") {
        let help = podfit(&format!("{command} --help")).stdout;
        assert_eq!(Vec::from_iter(flags(&help).difference(&known)), [""; 0], "{command}");
        if let Some(tables) = help.lines().find_map(|line| line.strip_prefix("Tables: ")?.strip_suffix('.')) {
            let row = overview.lines().find(|row| row.contains(&format!("| [`{command}`]"))).expect(command);
            assert!(row.replace('`', "").ends_with(&format!("| {tables} |")), "{command} has {tables}");
        }
    }
}

/// What a link calls each heading of a page.
fn anchors(page: &str) -> Vec<String> {
    let titles = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let anchor = |title: &str| title.replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && it != '-', "");
    titles.map(|title| anchor(title).to_lowercase()).collect()
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = read(&page);
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !(anchor.is_empty() || anchors(&read(file)).iter().any(|it| it == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn each_warning_and_each_audit_rule_has_its_entry() {
    let manual = String::from_iter(pages().iter().map(read));
    let source = String::from_iter(files_under("engine/src").iter().map(read)).replace([' ', '\n'], "");
    let codes = source.split(".raise(\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    let metrics = podfit(&format!("audit {SHOP} -o prometheus")).stdout;
    let rules = metrics.split("rule=\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    assert_eq!(Vec::from_iter(codes.chain(rules).filter(|name| !manual.contains(&format!("| `{name}`")))), [""; 0]);
}
