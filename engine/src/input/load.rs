//! The pipeline: this thread reads and cuts one batch of chunks while the pool decodes the batch before.

use std::sync::Arc;
use std::thread::{self, Scope, ScopedJoinHandle};

use ahash::AHashMap;

use super::decode::{Decoded, Decoder};
use super::files::{File, Files, Kind, Visitor};
use super::intern::{Interner, Pool};
use super::source::{Consumed, Source};
use super::split::{CHUNK_BYTES, Chunk, Splitter};
use crate::error::{Result, Warnings};
use crate::model::{Key, Object, Release, limits, names};
use crate::runtime::Runtime;

const CHUNKS_PER_THREAD: usize = 8;
/// What troubleshoot.sh puts in place of text that it redacts.
const HIDDEN: &str = "***HIDDEN***";

/// The file that a chunk is from.
struct Origin {
    name: String,
    /// The position of its source, and its rank in that.
    order: (usize, usize),
    kind: Option<Kind>,
    namespace: String,
}

type Batch = Vec<(Arc<Origin>, Chunk)>;
type Parts = Vec<(Arc<Origin>, Decoded)>;

pub fn load(
    sources: &[Source],
    namespace: Option<&str>,
    is_event: bool,
    runtime: &Runtime,
    warnings: &mut Warnings,
) -> Result<Vec<Object>> {
    let files = sources.iter().map(|source| Files::of(source, warnings)).collect::<Result<Vec<_>>>()?;
    let pool = Arc::new(Pool::default());
    let decode = |batch: Batch| {
        let decoded = runtime.map_with(
            &batch,
            || Interner::new(pool.clone()),
            |interner, (origin, chunk)| {
                let decoder = Decoder::new(interner, &origin.name, &origin.namespace)
                    .implying(origin.kind.unwrap_or_default())
                    .of_event(is_event);
                Ok((origin.clone(), decoder.chunk(chunk).map_err(|error| error.in_file(&origin.name))?))
            },
        );
        decoded.into_iter().collect()
    };
    let loaded = thread::scope(|scope| {
        let consumed = Consumed::default();
        let mut pipeline = Pipeline {
            scope,
            decode: &decode,
            runtime,
            namespace,
            consumed: consumed.clone(),
            total: files.iter().map(Files::size).sum::<Option<usize>>().unwrap_or(0),
            source: 0,
            batch: Vec::new(),
            batch_bytes: 0,
            decoding: None,
            loaded: Loaded::default(),
        };
        let read = files.iter().enumerate().try_for_each(|(source, files)| {
            pipeline.source = source;
            files.read(&consumed, warnings, &mut pipeline)
        });
        // A fault in what was read before comes first.
        pipeline.finish().and_then(|loaded| read.map(|()| loaded))
    })?;
    Ok(loaded.into_objects(warnings))
}

struct Pipeline<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    decode: &'env (dyn Fn(Batch) -> Result<Parts> + Sync),
    runtime: &'env Runtime,
    namespace: Option<&'env str>,
    consumed: Consumed,
    /// The size of all sources, or 0 if one is a stream.
    total: usize,
    source: usize,
    batch: Batch,
    batch_bytes: usize,
    decoding: Option<ScopedJoinHandle<'scope, Result<Parts>>>,
    loaded: Loaded,
}

impl Visitor for Pipeline<'_, '_> {
    fn file(&mut self, file: File) -> Result<()> {
        let namespace = self.namespace.or(file.namespace).unwrap_or(&names::DEFAULT_NAMESPACE).to_owned();
        let order = (self.source, file.rank);
        let origin = Arc::new(Origin { name: file.name.to_owned(), order, kind: file.kind, namespace });
        let mut splitter = Splitter::new(file.text, file.first_line);
        while let Some(chunk) = splitter.next().map_err(|error| error.in_file(file.name))? {
            self.batch_bytes += chunk.bytes.capacity();
            self.batch.push((origin.clone(), chunk));
            if self.batch_bytes >= self.runtime.thread_count() * CHUNKS_PER_THREAD * CHUNK_BYTES {
                self.hand_over()?;
            }
        }
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        self.runtime.progress("reading", self.consumed.get(), self.total)
    }
}

impl Pipeline<'_, '_> {
    /// Starts on the batch, once the one before it is done.
    fn hand_over(&mut self) -> Result<()> {
        let (batch, decode) = (self.take_batch()?, self.decode);
        if self.runtime.pool().is_none() {
            return self.loaded.extend(decode(batch)?);
        }
        self.decoding = Some(self.scope.spawn(move || decode(batch)));
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded> {
        let batch = self.take_batch()?;
        self.loaded.extend((self.decode)(batch)?)?;
        Ok(self.loaded)
    }

    fn take_batch(&mut self) -> Result<Batch> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        if let Some(decoding) = self.decoding.take() {
            self.loaded.extend(decoding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)?;
        }
        if !batch.is_empty() {
            self.progress()?;
        }
        Ok(batch)
    }
}

#[derive(Default)]
struct Loaded {
    parts: Parts,
    nodes: usize,
    pods: usize,
    /// How often each `generateName` has been used.
    generated: AHashMap<Key, usize>,
    warnings: Warnings,
}

impl Loaded {
    fn extend(&mut self, parts: Parts) -> Result<()> {
        for (origin, decoded) in parts {
            self.count(&origin.name, &decoded.objects).map_err(|error| error.in_file(&origin.name))?;
            self.parts.push((origin, decoded));
        }
        Ok(())
    }

    fn into_objects(mut self, warnings: &mut Warnings) -> Vec<Object> {
        let mut parts = std::mem::take(&mut self.parts);
        parts.sort_by_key(|(origin, _)| origin.order);
        let mut objects = Vec::with_capacity(parts.iter().map(|(_, decoded)| decoded.objects.len()).sum());
        for source in parts.chunk_by_mut(|(a, _), (b, _)| a.order.0 == b.order.0) {
            let (first, mut hooks) = (objects.len(), Vec::new());
            for (_, decoded) in source {
                let mut decoded = std::mem::take(decoded);
                for index in decoded.unnamed {
                    self.complete_name(&mut decoded.objects[index]);
                }
                objects.append(&mut decoded.objects);
                hooks.append(&mut decoded.hooks);
                warnings.merge(&decoded.warnings);
            }
            if !hooks.is_empty() {
                objects.push(Object::Release(Arc::new(Release::of(&objects[first..], hooks))));
            }
        }
        warnings.merge(&self.warnings);
        objects
    }

    /// Numbers the objects that have only a `generateName`, in input order.
    fn complete_name(&mut self, object: &mut Object) {
        let mut numbered = |prefix: Key| {
            let uses = self.generated.entry(prefix.clone()).and_modify(|uses| *uses += 1).or_default();
            format!("{}{uses}", prefix.name)
        };
        match object {
            Object::Pod(pod) => pod.name = numbered(Key::new(pod.namespace(), &pod.name.as_str().into())).into(),
            Object::Workload(workload) => {
                let key = &mut Arc::make_mut(workload).key;
                key.name = numbered(Key::new(&key.namespace, &key.name)).into();
            }
            _ => {}
        }
    }

    fn count(&mut self, file: &str, objects: &[Object]) -> Result<()> {
        for object in objects {
            self.pods += usize::from(matches!(object, Object::Pod(_)));
            let Object::Node(node) = object else { continue };
            self.nodes += 1;
            if node.name.contains(HIDDEN) {
                let message =
                    || format!("{file} hides the names of nodes, so those that now share one count as one node");
                self.warnings.raise("hidden-names", "", message);
            }
        }
        limits::NODES.check(self.nodes).and(limits::PODS.check(self.pods))
    }
}
