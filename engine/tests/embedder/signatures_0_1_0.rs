//! Every public item of release 0.1.0, with its signature and its traits. The compiler is the check, so a change that
//! needs an edit here breaks somebody's program.

#![expect(dead_code, clippy::type_complexity, reason = "these are compiled and never run")]

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::Write;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatchReader;
use podfit::embed::{self, Choices, CompiledPod, LiveCluster, LiveOptions, NodeId, Preemption};
use podfit::{
    AuditOptions, Cluster, Error, ErrorKind, EvictionRanking, Format, GenerateOptions, GrowOptions, HeadroomOptions,
    LoadOptions, Monitor, PlaceOptions, ReplayOptions, Report, Result, Severity, ShrinkOptions, SimulateOptions,
    Source, SurviveOptions, Table, TableSource, Value, Warning,
};

macro_rules! has {
    ($($item:expr => $type:ty,)*) => { $(let _: $type = $item;)* };
}

macro_rules! implements {
    ($type:ty: $($bounds:tt)*) => {
        const _: () = {
            const fn check<T: Debug + Send + Sync + Unpin + $($bounds)*>() {}
            check::<$type>();
        };
    };
}

macro_rules! options {
    ($options:ty { $($name:ident: $type:ty),* }) => {
        implements!($options: Clone + Default);
        const _: () = {
            $(fn $name(options: $options, value: impl Into<$type>) -> $options {
                options.$name(value)
            })*
        };
    };
}

options!(AuditOptions {
    workloads: Vec<String>,
    rules: Vec<String>,
    fail_on: Severity,
    usage: TableSource,
    request_factor: f64,
    limit_factor: f64
});
options!(GenerateOptions { nodes: usize, pods: usize, seed: u64 });
options!(GrowOptions { catalog: TableSource, survive: String, reserve: f64, pack: bool });
options!(HeadroomOptions { namespace: String });
options!(LiveOptions { threads: usize, seed: u64 });
options!(LoadOptions { namespace: String, node_table: TableSource, pod_table: TableSource, cronjobs: bool });
options!(PlaceOptions { strict: bool });
options!(ReplayOptions { keep_duration: bool, step: Duration });
options!(ShrinkOptions { survive: String, pack: bool });
options!(SimulateOptions { script: PathBuf, until: Duration, startup: Duration, eviction_ranking: EvictionRanking });
options!(SurviveOptions { remove: bool, available: bool });

implements!(Cluster: Clone + Default + Display);
implements!(Error: Clone + Eq + std::error::Error);
implements!(ErrorKind: Copy + Eq);
implements!(EvictionRanking: Copy + Default + Eq + FromStr<Err = Error>);
implements!(Format: Copy + Default + Eq + FromStr<Err = Error>);
implements!(Report: Display);
implements!(Severity: Copy + Default + Ord + FromStr<Err = Error>);
implements!(Source: Clone);
implements!(Table: Clone + Display);
implements!(TableSource: Clone + From<Source>);
implements!(Value<'static>: Clone + PartialEq + Display + From<bool> + From<f64> + From<&'static str> + From<String>);
implements!(Value<'static>: From<i32> + From<i64> + From<u32> + From<u64> + From<usize> + From<Option<String>>);
implements!(Warning: Clone + Eq);
implements!(Choices<'static>: Copy + Default);
implements!(CompiledPod: Clone);
implements!(embed::Error: Clone + std::error::Error + From<Error>);
implements!(LiveCluster: Clone + Default);
implements!(NodeId: Copy + Eq + Hash + From<u64> + Into<u64>);
implements!(Preemption: Clone + Eq);

const fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}

const _: () = {
    unwind_safe::<(GenerateOptions, HeadroomOptions, LiveOptions, PlaceOptions, ReplayOptions)>();
    unwind_safe::<(ShrinkOptions, SimulateOptions, SurviveOptions)>();
    unwind_safe::<(Error, ErrorKind, EvictionRanking, Format, Severity, Source, Value, Warning)>();
    unwind_safe::<(Choices, CompiledPod, embed::Error, NodeId, Preemption)>();
};

struct Patient;

impl Monitor for Patient {
    fn progress(&self, _stage: &str, _done: u64, _total: u64) -> bool {
        true
    }
}

#[cfg(feature = "cli")]
fn command<Arguments: IntoIterator<Item: Into<std::ffi::OsString>>>() {
    has! { podfit::run_command => fn(Arguments) -> u8, }
}

fn sources<Name: Into<String>, Owned: Into<PathBuf>, Bytes: Into<Arc<[u8]>>, File: AsRef<Path>, Stream>()
where
    Stream: RecordBatchReader,
{
    has! {
        Source::path => fn(Owned) -> Source,
        Source::bytes => fn(Name, Bytes) -> Source,
        Source::from => fn(File) -> Source,
        TableSource::from => fn(File) -> TableSource,
        TableSource::arrow => fn(Name, Stream) -> Result<TableSource>,
        podfit::parse_share => fn(&str) -> Result<f64>,
        podfit::parse_duration => fn(&str) -> Result<Duration>,
    }
}

fn clusters<Sources, Events, Seed, Rows, Out, File>(cluster: &Cluster)
where
    Sources: IntoIterator<Item: Into<Source>>,
    Events: IntoIterator<Item: AsRef<str>>,
    Seed: Into<Option<u64>>,
    Rows: Into<TableSource>,
    Out: Write + Send,
    File: AsRef<Path>,
{
    has! {
        Cluster::new => fn() -> Cluster,
        Cluster::load => fn(Sources) -> Result<Cluster>,
        Cluster::generate => fn(&str, &GenerateOptions) -> Result<Cluster>,
        Cluster::apply => fn(&Cluster, Sources) -> Result<Cluster>,
        Cluster::apply_with => fn(&Cluster, Sources, &LoadOptions) -> Result<Cluster>,
        Cluster::with_seed => fn(Cluster, Seed) -> Cluster,
        Cluster::with_threads => fn(Cluster, usize) -> Cluster,
        Cluster::with_monitor => fn(Cluster, Arc<dyn Monitor>) -> Cluster,
        cluster.warnings().next() => Option<&Warning>,
        Cluster::nodes => fn(&Cluster) -> Table,
        Cluster::pods => fn(&Cluster) -> Table,
        Cluster::workloads => fn(&Cluster) -> Table,
        Cluster::quotas => fn(&Cluster) -> Table,
        Cluster::to_html => fn(&Cluster) -> String,
        Cluster::write => fn(&Cluster, Out) -> Result<()>,
        Cluster::save => fn(&Cluster, File) -> Result<()>,
        Cluster::scale => fn(&Cluster, f64) -> Result<Cluster>,
        Cluster::scale_to_hpa_max => fn(&Cluster) -> Result<Cluster>,
        Cluster::with_requests => fn(&Cluster, Rows) -> Result<Cluster>,
        Cluster::repack => fn(&Cluster) -> Result<Cluster>,
        Cluster::with_scheduler_alias => fn(&Cluster, &str) -> Result<Cluster>,
        Cluster::place => fn(&Cluster, &PlaceOptions) -> Result<Report>,
        Cluster::explain => fn(&Cluster, &str) -> Result<Report>,
        Cluster::simulate => fn(&Cluster, Events, &SimulateOptions) -> Result<Report>,
        Cluster::survive => fn(&Cluster, &str, &SurviveOptions) -> Result<Report>,
        Cluster::headroom => fn(&Cluster, Sources, &HeadroomOptions) -> Result<Report>,
        Cluster::grow => fn(&Cluster, &GrowOptions) -> Result<Report>,
        Cluster::shrink => fn(&Cluster, &ShrinkOptions) -> Result<Report>,
        Cluster::audit => fn(&Cluster, &AuditOptions) -> Result<Report>,
        Cluster::replay => fn(&Cluster, &ReplayOptions) -> Result<Report>,
    }
}

fn results<'a, Out: Write + Send, File: AsRef<Path>>(report: &'a Report, table: &'a Table) {
    has! {
        Report::ok => fn(&Report) -> bool,
        Report::cluster => fn(&Report) -> Cluster,
        report.summary().next() => Option<(&'a str, &'a Value<'static>)>,
        Report::get => fn(&'a Report, &str) -> Option<&'a Value<'static>>,
        report.warnings().next() => Option<&'a Warning>,
        report.table_names().next() => Option<&'a str>,
        Report::table => fn(&'a Report, &str) -> Result<&'a Table>,
        Report::to_html => fn(&Report) -> String,
        Report::write => fn(&Report, Out, Format, Option<&str>) -> Result<()>,
        Report::write_file => fn(&Report, File, Format, Option<&str>) -> Result<()>,
        Table::from_columns => fn(Vec<(String, Vec<Value<'static>>)>) -> Result<Table>,
        Table::len => fn(&Table) -> usize,
        Table::is_empty => fn(&Table) -> bool,
        table.column_names().next() => Option<&'a str>,
        table.column("").and_then(|mut cells| cells.next()) => Option<Value<'a>>,
        Table::get => fn(&'a Table, usize, &str) -> Option<Value<'a>>,
        Table::to_html => fn(&Table) -> String,
        Box::new(table.to_arrow()) => Box<dyn RecordBatchReader + Send>,
        Value::Null => Value,
        Value::Flag => fn(bool) -> Value<'a>,
        Value::Integer => fn(i64) -> Value<'a>,
        Value::Float => fn(f64) -> Value<'a>,
        Value::Text => fn(Cow<'a, str>) -> Value<'a>,
        Value::List => fn(Vec<Cow<'a, str>>) -> Value<'a>,
        Value::Map => fn(Vec<(Cow<'a, str>, i64)>) -> Value<'a>,
        Value::as_str => fn(&'a Value<'a>) -> Option<&'a str>,
        Value::as_i64 => fn(&Value<'a>) -> Option<i64>,
        Value::as_f64 => fn(&Value<'a>) -> Option<f64>,
        Value::as_bool => fn(&Value<'a>) -> Option<bool>,
        Format::of_path => fn(&Path) -> Option<Format>,
    }
}

fn errors(warning: Warning, result: Result<u8, ()>) {
    has! {
        result => std::result::Result<u8, ()>,
        Error::kind => fn(&Error) -> ErrorKind,
        Error::message => fn(&Error) -> &str,
        Error::file => fn(&Error) -> Option<&str>,
        Error::line => fn(&Error) -> Option<u64>,
        Error::object => fn(&Error) -> Option<&str>,
        Error::field => fn(&Error) -> Option<&str>,
        (warning.code, warning.message) => (&'static str, String),
        embed::Error::Syntax => fn(Error) -> embed::Error,
        embed::Error::Input => fn(Error) -> embed::Error,
        embed::Error::BadName => fn(String) -> embed::Error,
        embed::Error::ShortBuffer { name: "", needed: 0_usize, given: 0_usize } => embed::Error,
        embed::Error::StaleNode => fn(NodeId) -> embed::Error,
        [embed::Error::StaleLayout, embed::Error::ForeignPod, embed::Error::NoTransaction] => [embed::Error; 3],
        embed::Error::NotFound => fn(String) -> embed::Error,
        embed::Error::AlreadyBound => fn(String) -> embed::Error,
        embed::Error::NotBound => fn(String) -> embed::Error,
        embed::Error::Rejected => fn(String) -> embed::Error,
    }
}

fn live_clusters<'a>(live: &'a LiveCluster, choices: Choices<'a>, preemption: Preemption) {
    use embed::Result;
    type Live = LiveCluster;
    has! {
        embed::NO_SCORE => i64,
        NodeId::SLOT_BITS => u32,
        NodeId::slot => fn(NodeId) -> usize,
        (choices.candidates, choices.mask) => (Option<&'a [NodeId]>, Option<&'a [u64]>),
        (choices.extra_scores, choices.layout) => (Option<&'a [i32]>, Option<u64>),
        (preemption.node, preemption.victims) => (NodeId, Vec<String>),
        Live::new => fn(&LiveOptions) -> Live,
        live.warnings().next() => Option<&'a Warning>,
        Live::node_count => fn(&Live) -> usize,
        Live::pod_count => fn(&Live) -> usize,
        Live::slots => fn(&Live) -> usize,
        Live::layout => fn(&Live) -> u64,
        Live::node_in => fn(&Live, usize) -> Option<NodeId>,
        Live::find_node => fn(&Live, &str) -> Result<NodeId>,
        Live::node_name => fn(&Live, NodeId) -> Result<&str>,
        Live::node_of => fn(&Live, &str) -> Result<Option<NodeId>>,
        Live::begin => fn(&mut Live),
        Live::open_transactions => fn(&Live) -> usize,
        Live::commit => fn(&mut Live) -> Result<()>,
        Live::rollback => fn(&mut Live) -> Result<()>,
        Live::put => fn(&mut Live, &str) -> Result<()>,
        Live::put_node_table => fn(&mut Live, &TableSource) -> Result<()>,
        Live::put_pod_table => fn(&mut Live, &TableSource) -> Result<()>,
        Live::delete => fn(&mut Live, &str) -> Result<()>,
        Live::delete_pod => fn(&mut Live, &str) -> Result<()>,
        Live::compile => fn(&mut Live, &str) -> Result<CompiledPod>,
        Live::compile_stored => fn(&mut Live, &str) -> Result<CompiledPod>,
        Live::filter => fn(&mut Live, &CompiledPod, &Choices, &mut [u64]) -> Result<()>,
        Live::score => fn(&mut Live, &CompiledPod, &Choices, &mut [i64]) -> Result<()>,
        Live::preemption => fn(&mut Live, &CompiledPod) -> Result<Option<Preemption>>,
        Live::refusal => fn(&mut Live, &CompiledPod) -> Result<Option<String>>,
        Live::explain => fn(&mut Live, &CompiledPod) -> Result<String>,
        Live::place => fn(&mut Live, &CompiledPod, &str, &Choices) -> Result<Option<NodeId>>,
        Live::place_replicas => fn(&mut Live, &CompiledPod, &[&str], &Choices) -> Result<Vec<Option<NodeId>>>,
        Live::bind => fn(&mut Live, &CompiledPod, &str, NodeId) -> Result<()>,
        Live::reservations => fn(&'a Live, &str) -> Result<Vec<(&'a str, Option<&'a str>)>>,
        Live::unbind => fn(&mut Live, &str) -> Result<()>,
    }
}

/// A program may cast a variant, so each keeps its number.
#[test]
fn variants_keep_their_numbers() {
    let kinds = [ErrorKind::Input, ErrorKind::Io, ErrorKind::Limit, ErrorKind::Usage, ErrorKind::Interrupted];
    assert_eq!(kinds.map(|it| it as u8), [0, 1, 2, 3, 4]);
    let formats = [Format::Table, Format::Json, Format::Csv, Format::Parquet, Format::Prometheus];
    assert_eq!(formats.map(|it| it as u8), [0, 1, 2, 3, 4]);
    assert_eq!([Severity::Info, Severity::Warning, Severity::Error].map(|it| it as u8), [0, 1, 2]);
    assert_eq!([EvictionRanking::Kubelet, EvictionRanking::PriorityFirst].map(|it| it as u8), [0, 1]);
}
