//! Tables as people save them, and as data frames hand them over.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, MapBuilder, StringBuilder};
use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_schema::{DataType, Field};
use podfit::rows::{NodeRow, PodRow};
use podfit::{Cluster, ErrorKind, LoadOptions, Result, Source, TableSource};

use crate::objects::node;
use crate::support::*;

const CLEAN: &str = "name,cpu,memory,labels,nvidia.com/gpu\na,0.5,1.5Gi,\"x=1,y=2\",\nb,2,1234567890,,1\n";

fn file(bytes: impl Into<Vec<u8>>) -> TableSource {
    Source::bytes("t.csv", bytes.into()).into()
}

/// Each node with its labels.
fn read_nodes(source: &TableSource) -> Result<Vec<(NodeRow, String)>> {
    let nodes = Cluster::new().apply_with([""; 0], &LoadOptions::default().node_table(source.clone()))?.nodes();
    let labels = nodes.column("labels").unwrap().map(|labels| labels.to_string());
    Ok(nodes.rows()?.into_iter().zip(labels).collect())
}

fn read_pods(source: TableSource) -> Result<Cluster> {
    cluster(&[node("a", 4)]).apply_with([""; 0], &LoadOptions::default().pod_table(source))
}

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, array)| (name, array, true))).unwrap()
}

fn frame(batch: RecordBatch) -> TableSource {
    TableSource::arrow("frame", RecordBatchIterator::new([Ok(batch.clone())], batch.schema())).unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = ::parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n\n  \n,,,\n"),
        format!("\u{feff}{}", CLEAN.trim_end()),
        format!("sep=,\n\"Nodes; cpu\",,\n# Exported: today\n\n{CLEAN}# c,1,1Gi\n"),
        "Name ;CPU;Memory;LABELS;NVIDIA.COM/GPU\na;0,5;1,5 Gi;x=1,y=2;\nb;2,0;1.234.567.890;;1\n".into(),
        "name\tcpu\tmemory\tlabels\tnvidia.com/gpu\na\t500m\t1536Mi\tx=1 y=2\nb\t2e0\t1\u{a0}234\u{a0}567\u{a0}890\t\t1\n".into(),
        "name, cpu, memory, labels, nvidia.com/gpu\na, \"0,5\", 1.5Gi, \"x=1, y=2\",\nb, 2, \"1,234,567,890\", <none>, 1.0\n".into(),
        ",memory,Remarks,name,cpu,nvidia.com/gpu,labels\n0,1.5Gi,\"a\n\"\"b\"\"\",a,0.5000000000000001,,\"{'x': 1, 'y': '2'}\"\n1,1234567890.0,,b,2,1,{}\n".into(),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let clean = read_nodes(&file(CLEAN)).unwrap();
    assert_eq!(clean.len(), 2);
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, gzipped(CLEAN.as_bytes())]) {
        assert_eq!(read_nodes(&file(&*bytes)).as_ref(), Ok(&clean), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn errors_name_the_file_row_column_and_cause() {
    for (text, expected) in [
        ("", "t.csv: is empty"),
        ("a,1,1Gi\n", "t.csv: found no header"),
        ("title\nname,cpu\n", "t.csv:2: memory: this column is missing; the header has \"name\", \"cpu\""),
        ("name,cpu,Memory (GiB)\n", "t.csv:1: memory: this column is missing; rename \"Memory (GiB)\""),
        ("name,cpu,CPU,memory\n", "t.csv:1: cpu: two columns"),
        ("name,cpu,memory\r\n\r\na,1,16GB\r\n", "t.csv:3: memory: \"16GB\": unknown unit"),
        ("name,cpu,memory,x\na,1,1Gi,\"\n\"\nb,-1,1Gi\n", "t.csv:4: cpu: \"-1\": must not be negative"),
        ("name,cpu,memory\na,,1Gi\n", "t.csv:2: cpu: this cell is empty"),
        ("cpu,name,memory\n#N/A,a,1Gi\n", "t.csv:2: cpu: \"#N/A\": expected a quantity"),
        ("name,cpu,memory\na,0,5,1Gi\n", "t.csv:2: this row has 4 cells and the header 3"),
        ("name,cpu,memory\na,\"1,1Gi\nb,1,1Gi\n", "t.csv:2: a quote opens here"),
        ("name;cpu;memory\na;1,500;1Gi\n", "t.csv:2: cpu: \"1,500\": could mean 1500 or 1.500"),
        ("name;cpu;memory\na;0,5;1.024Mi\n", "t.csv:2: memory: \"1.024Mi\": could mean 1.024 or 1024"),
        ("name,cpu,memory\na,1,1Gi\nTotal,1,1Gi\n", "t.csv:3: name: \"Total\": this looks like a row of totals"),
        ("name,cpu,memory\nGrand total:,1,1Gi\na,1,1Gi\n", "t.csv:2: name: \"Grand total:\": this looks like"),
        ("name,cpu,memory,count\na,1,1Gi,3\nsum,3,3Gi,3\n", "t.csv:3: name: \"sum\": this looks like"),
        ("zone,name,cpu,memory\nz,a,1,1Gi\nz Summe,,1,1Gi\n", "t.csv:3: zone: \"z Summe\": this looks like"),
        ("team,name,cpu,memory\nx,a,1,1Gi\nTOTAL,1,1,1Gi\n", "t.csv:3: this looks like"),
        ("name;cpu;memory\na;1.500;1Gi\n", "t.csv:2: cpu: \"1.500\": could mean 1.500 or 1500"),
        ("name,cpu,memory\na,1.500m,1Gi\n", "t.csv:2: cpu: \"1.500m\": could mean"),
        ("name,cpu,memory,count\na,1,1.5Gi,2.000\n", "t.csv:2: count: \"2.000\": could mean"),
        ("name,cpu,memory,zone\na,1,1Gi,NA\n", "t.csv:2: zone: \"NA\": could be a zone or an empty cell"),
        ("cpu,name,memory\n1,#REF!,1Gi\n", "t.csv:2: name: \"#REF!\": is a spreadsheet's error"),
        ("name,cpu,memory,count\na,1,1Gi,1.5\n", "t.csv:2: count: \"1.5\": expected a whole number"),
        ("name,cpu,memory,count\na,1,1Gi,2\na-1,1,1Gi,\n", "t.csv:3: name: row 2 also has a node called \"a-1\""),
        ("name,cpu,memory,taints\na,1,1Gi,x=y\n", "t.csv:2: taints: \"x=y\": expected taints such as"),
        ("name,cpu,memory,labels\na,1,1Gi,x=\u{1b}\n", "t.csv:2: labels: \"x=\\u{1b}\": the value"),
        ("PAR1 and no more PAR1", "t.csv: cannot be read as Parquet"),
    ] {
        let message = read_nodes(&file(text)).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    let latin1 = read_nodes(&file(*b"name,cpu,memory\n\xe9,1,1Gi\n")).unwrap_err();
    assert!(latin1.to_string().starts_with("t.csv:2: name: \"\u{fffd}\": is not UTF-8"), "{latin1}");
    let noted = read_nodes(&file(*b"Kapazit\xe4t\nname,cpu,memory,Ort\na,1,1Gi,K\xf6ln\n"));
    assert_eq!(noted, read_nodes(&file("name,cpu,memory\na,1,1Gi\n")));
}

#[test]
fn a_column_with_decimal_commas_settles_its_doubtful_cells() {
    let pods = read_pods(file("name;cpu;memory\na;1,125;1Gi\nb;0,5;1Gi\n")).unwrap().pods();
    assert_eq!(pods.rows::<PodRow>().unwrap()[0].cpu, 1.125);
}

#[test]
fn counts_past_the_limits_are_refused_before_they_are_expanded() {
    let nodes = read_nodes(&file("name,cpu,memory,count\na,1,1Gi,600000\nb,1,1Gi,600000\n")).unwrap_err();
    assert_eq!((nodes.kind(), nodes.line(), nodes.field()), (ErrorKind::Limit, Some(3), Some("count")));
    let pods = read_pods(file("name,cpu,memory,replicas\na,1,1Gi,20000001\n"));
    assert_eq!(pods.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn doubtful_columns_and_bare_numbers_warn() {
    let read = read_pods(file("name,cpu,memory,toleration,gpu,owner\na,500,512,x,1,me\n")).unwrap();
    let messages: Vec<_> = read.warnings().map(|warning| warning.message.as_str()).collect();
    let expected = ["cpu: \"500\" is read as cores", "mean tolerations?", "nvidia.com/gpu", "\"512\" is read as bytes"];
    assert_eq!(messages.len(), expected.len(), "{messages:?}");
    assert!(messages.iter().zip(expected).all(|(message, part)| message.contains(part)), "{messages:?}");
}

fn warnings_of(nodes: &str, pods: &str) -> Vec<String> {
    let options = LoadOptions::default().node_table(file(nodes)).pod_table(Source::bytes("p.csv", pods.as_bytes()));
    Cluster::new().apply_with([""; 0], &options).unwrap().warnings().map(|it| it.message.clone()).collect()
}

#[test]
fn a_column_of_another_table_and_a_size_of_no_machine_warn() {
    let (node, pod) = ("name,cpu,memory\na,192,768Gi\n", "name,cpu,memory\nsum,192,1Gi\n");
    assert_eq!(warnings_of(node, pod), [""; 0]);
    for (nodes, pods, expected) in [
        (node, "name,cpu,memory\na,250,1Gi\n", "\"250\" is read as cores"),
        (node, "name,cpu,memory\na,1,64Ti\n", "\"64Ti\" is more than any machine has"),
        (node, "name,cpu,memory,count\na,1,1Gi,6\n", "\"count\" is passed over; did you mean replicas?"),
        (node, "name,cpu,memory,zone\na,1,1Gi,z\n", "only a table of nodes has it"),
        (node, "name,cpu,memory\n", "p.csv has no rows"),
        (node, "name,cpu,memory\na,1,1Gi\nb,2,2Gi\nYhteensa,3,3Gi\n", "remove it if it adds them up"),
        ("name,cpu,memory,Replicas\na,192,768Gi,2\n", pod, "did you mean count?"),
        ("name,cpu,memory,maxPods\na,192,768Gi,2\n", pod, "did you mean pods?"),
        ("name,cpu,memory\na,940,4Gi\n", pod, "out of all proportion"),
        ("name,cpu,memory\na,4,16384Gi\n", "name,cpu,memory\na,1,1Gi\n", "out of all proportion"),
    ] {
        let messages = warnings_of(nodes, pods);
        assert!(messages.len() == 1 && messages[0].contains(expected), "{expected}: {messages:?}");
    }
}

#[test]
fn other_programs_words_for_nothing_are_empty_cells() {
    for word in ["<none>", "NA", "NULL", "None", "\\N"] {
        let pods = read_pods(file(format!("name,cpu,memory,node,priority\na,1,1Gi,{word},{word}\n"))).unwrap().pods();
        assert_eq!(pods.rows::<PodRow>().unwrap()[0].node, None, "{word}");
    }
    assert_eq!(read_pods(file("name,cpu,memory,node\na,1,1Gi,-\n")).unwrap_err().field(), Some("node"));
    let pointed = read_pods(file("name;cpu;memory\na;1.125;1.5Gi\n")).unwrap().pods();
    assert_eq!(pointed.rows::<PodRow>().unwrap()[0].cpu, 1.125);
}

#[test]
fn arrow_types_mean_what_their_text_does() {
    let mut labels = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for (key, value) in [("x", "1"), ("y", "2")] {
        labels.keys().append_value(key);
        labels.values().append_value(value);
    }
    labels.append(true).unwrap();
    labels.append(false).unwrap();
    let field = |name, value: ArrayRef| (Arc::new(Field::new(name, value.data_type().clone(), true)), value);
    let structs = StructArray::from(vec![
        field("x", Arc::new(Float64Array::from(vec![Some(1.0), None]))),
        field("y", Arc::new(StringViewArray::from(vec![Some("2"), None]))),
    ]);
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend([Some(vec![Some("gone=0")]), Some(vec![Some("x=1"), Some("y=2")]), Some(vec![])]);
    let decimals = Decimal128Array::from(vec![50, 200]).with_precision_and_scale(5, 2).unwrap();
    let forms: [[ArrayRef; 3]; 3] = [
        [Arc::new(StringViewArray::from(vec!["a", "b"])), Arc::new(decimals), Arc::new(labels.finish())],
        [
            Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b"])),
            Arc::new(Float32Array::from(vec![0.5, 2.0])),
            Arc::new(structs),
        ],
        [
            Arc::new(LargeStringArray::from(vec!["a", "b"])),
            Arc::new(StringArray::from(vec!["500m", "2"])),
            Arc::new(lists.finish().slice(1, 2)),
        ],
    ];
    for [name, cpu, labels] in forms {
        let batch = batch(vec![
            ("other", new_null_array(&DataType::Date32, 2)),
            ("Name", name),
            ("cpu", cpu),
            ("memory", Arc::new(UInt64Array::from(vec![3 << 29, 1_234_567_890]))),
            ("labels", labels),
            ("taints", Arc::new(NullArray::new(2))),
            ("nvidia.com/gpu", Arc::new(Float64Array::from(vec![f64::NAN, 1.0]))),
        ]);
        assert_eq!(read_nodes(&file(parquet(&batch))), read_nodes(&file(CLEAN)));
        assert_eq!(read_nodes(&frame(batch)), read_nodes(&file(CLEAN)));
    }
}

#[test]
fn times_are_seconds_in_any_form() {
    let text = |cells: [&str; 2]| Arc::new(StringArray::from(cells.to_vec())) as ArrayRef;
    let times = |departures| {
        let arrivals = Arc::new(DurationMillisecondArray::from(vec![1500, 60_000]));
        let (name, size) = (text(["a", "b"]), text(["0", "0"]));
        let columns = [("name", name), ("cpu", size.clone()), ("memory", size), ("arrival", arrivals)];
        let source = frame(batch(columns.into_iter().chain([("departure", text(departures))]).collect()));
        let replay = read_pods(source)?.replay(&Default::default())?;
        let column = |name| replay.table("pods").unwrap().column(name).unwrap().map(|time| time.as_f64());
        Ok::<Vec<_>, podfit::Error>(column("arrival").flatten().zip(column("departure")).collect())
    };
    assert_eq!(times(["1h30m", ""]), Ok(vec![(1.5, Some(5400.0)), (60.0, None)]));
    let dates = times(["1970-01-02 00:00:00.25", "1970-01-01T02:00:00+01:00"]);
    assert_eq!(dates, Ok(vec![(1.5, Some(86400.25)), (60.0, Some(3600.0))]));
    assert_eq!(
        times(["2", "59"]).unwrap_err().to_string(),
        "frame:2: departure: the departure at 59 s is before the arrival at 60 s"
    );
}

#[test]
fn rules_mean_what_they_do_in_a_manifest() {
    let affinity = "{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}}";
    let spread = "{maxSkew: 2, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}";
    let tolerations = "[{key: k, value: v, effect: NoExecute}, {key: any, operator: Exists}]";
    let rules = |cluster: Cluster| {
        let mut saved = Vec::new();
        cluster.write(&mut saved).unwrap();
        let saved: serde_json::Value = serde_json::from_slice(&saved).unwrap();
        let spec = &having(&saved["items"], "kind", "Pod").next().unwrap()["spec"];
        ["nodeSelector", "affinity", "topologySpreadConstraints", "tolerations"].map(|field| spec[field].clone())
    };
    let manifest = format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: [{{name: main}}],
          nodeSelector: {{disk: ssd}}, affinity: {affinity}, topologySpreadConstraints: [{spread}],
          tolerations: {tolerations}}}}}"
    );
    let expected = rules(Cluster::load([Source::bytes("a.yaml", manifest.into_bytes())]).unwrap());
    assert!(expected.iter().all(|field| !field.is_null()));
    for tolerations in ["k=v:NoExecute,any", tolerations] {
        let header = "name;cpu;memory;nodeSelector;tolerations;affinity;Topology Spread Constraints";
        let table = file(format!("{header}\na;1;1Gi;disk=ssd;{tolerations};{affinity};{spread}\n"));
        assert_eq!(rules(read_pods(table).unwrap()), expected);
    }
}
