//! The pipeline: this thread reads and cuts chunks while the pool decodes those before, and helps whenever it is ahead.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use ahash::AHashMap;

use super::decode::{Decoded, Decoder};
use super::files::{File, Files, Kind, Visitor};
use super::intern::{Interner, Pool};
use super::source::{Consumed, Source};
use super::split::{CHUNK_BYTES, Chunk, Splitter};
use crate::error::{Result, Warnings};
use crate::model::{Key, Object, Release, limits, names};
use crate::runtime::Runtime;

/// So many may be waiting, which keeps a thread busy while an earlier batch takes longer than most.
const BATCHES_PER_THREAD: usize = 4;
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
type Answer = thread::Result<Result<Parts>>;

/// The objects in input order, in the parts in which they were decoded.
pub fn load(
    sources: &[Source],
    namespace: Option<&str>,
    is_event: bool,
    runtime: &Runtime,
    warnings: &mut Warnings,
) -> Result<Vec<Vec<Object>>> {
    let files = sources.iter().map(|source| Files::of(source, warnings)).collect::<Result<Vec<_>>>()?;
    let consumed = Consumed::default();
    let mut pipeline = Pipeline {
        decoders: Arc::new(Decoders { is_event, ..Decoders::default() }),
        runtime,
        namespace,
        consumed: consumed.clone(),
        total: files.iter().map(Files::size).sum::<Option<usize>>().unwrap_or(0),
        source: 0,
        batch: Vec::new(),
        batch_bytes: 0,
        under_way: VecDeque::new(),
        loaded: Loaded::default(),
    };
    let read = files.iter().enumerate().try_for_each(|(source, files)| {
        pipeline.source = source;
        files.read(&consumed, warnings, &mut pipeline)
    });
    // A fault in what was read before comes first.
    let loaded = pipeline.finish()?;
    read.map(|()| loaded.into_objects(warnings))
}

/// What the threads of one load share.
#[derive(Default)]
struct Decoders {
    pool: Arc<Pool>,
    idle: Mutex<Vec<Interner>>,
    /// The batches that no thread has begun, the oldest first.
    waiting: Mutex<VecDeque<(Batch, SyncSender<Answer>)>>,
    is_event: bool,
}

impl Decoders {
    fn waiting(&self) -> MutexGuard<'_, VecDeque<(Batch, SyncSender<Answer>)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether any was waiting.
    fn decode_next(&self) -> bool {
        let Some((batch, sender)) = self.waiting().pop_front() else { return false };
        _ = sender.send(panic::catch_unwind(AssertUnwindSafe(|| self.decode(batch))));
        true
    }

    /// Decodes other batches while it waits.
    fn answer(&self, receiver: &Receiver<Answer>) -> Answer {
        loop {
            if let Ok(answer) = receiver.try_recv() {
                return answer;
            } else if !self.decode_next() {
                return receiver.recv().expect("each batch is answered");
            }
        }
    }

    fn decode(&self, batch: Batch) -> Result<Parts> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut interner = idle().pop().unwrap_or_else(|| Interner::new(self.pool.clone()));
        let decode = |(origin, chunk): (Arc<Origin>, Chunk)| {
            let decoder = Decoder::new(&mut interner, &origin.name, &origin.namespace)
                .implying(origin.kind.unwrap_or_default())
                .of_event(self.is_event);
            let mut decoded = decoder.chunk(&chunk).map_err(|error| error.in_file(&origin.name))?;
            // An allocator may keep all of a block that it is asked to shrink.
            decoded.objects = decoded.objects.drain(..).collect();
            Ok((origin, decoded))
        };
        let parts = batch.into_iter().map(decode).collect();
        idle().push(interner);
        parts
    }
}

struct Pipeline<'a> {
    decoders: Arc<Decoders>,
    runtime: &'a Runtime,
    namespace: Option<&'a str>,
    consumed: Consumed,
    /// The size of all sources, or 0 if one is a stream.
    total: usize,
    source: usize,
    batch: Batch,
    batch_bytes: usize,
    /// The batches that were handed over, the oldest first.
    under_way: VecDeque<Receiver<Answer>>,
    loaded: Loaded,
}

impl Visitor for Pipeline<'_> {
    fn file(&mut self, file: File) -> Result<()> {
        let namespace = self.namespace.or(file.namespace).unwrap_or(&names::DEFAULT_NAMESPACE).to_owned();
        let order = (self.source, file.rank);
        let origin = Arc::new(Origin { name: file.name.to_owned(), order, kind: file.kind, namespace });
        let mut splitter = Splitter::new(file.text, file.first_line);
        while let Some(chunk) = splitter.next().map_err(|error| error.in_file(file.name))? {
            if self.batch_bytes >= CHUNK_BYTES {
                self.hand_over()?;
            }
            self.batch_bytes += chunk.bytes.capacity();
            self.batch.push((origin.clone(), chunk));
        }
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        self.runtime.progress("reading", self.consumed.get(), self.total)
    }
}

impl Pipeline<'_> {
    fn hand_over(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        self.await_all_but(BATCHES_PER_THREAD * self.runtime.thread_count())?;
        self.progress()?;
        let Some(pool) = self.runtime.pool() else { return self.loaded.extend(self.decoders.decode(batch)?) };
        let ((sender, receiver), decoders) = (mpsc::sync_channel(1), self.decoders.clone());
        decoders.waiting().push_back((batch, sender));
        pool.spawn_fifo(move || _ = decoders.decode_next());
        self.under_way.push_back(receiver);
        Ok(())
    }

    /// After a fault, no later batch is looked at.
    fn await_all_but(&mut self, count: usize) -> Result<()> {
        while let Some(oldest) = (self.under_way.len() > count).then(|| self.under_way.pop_front()).flatten() {
            let parts = self.decoders.answer(&oldest).unwrap_or_else(|it| panic::resume_unwind(it));
            parts.and_then(|parts| self.loaded.extend(parts)).inspect_err(|_| self.under_way.clear())?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded> {
        let (batch, pool) = (std::mem::take(&mut self.batch), self.under_way.front().and_then(|_| self.runtime.pool()));
        if !batch.is_empty() {
            self.progress()?;
        }
        let last = self.decoders.decode(batch);
        self.await_all_but(0)?;
        self.loaded.extend(last?)?;
        if let Some(pool) = pool {
            // Letting go of all that was interned reads each value once more.
            pool.spawn(move || drop(self.decoders));
        }
        Ok(self.loaded)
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

    fn into_objects(mut self, warnings: &mut Warnings) -> Vec<Vec<Object>> {
        let mut parts = std::mem::take(&mut self.parts);
        parts.sort_by_key(|(origin, _)| origin.order);
        let mut objects = Vec::with_capacity(parts.len());
        for source in parts.chunk_by_mut(|(a, _), (b, _)| a.order.0 == b.order.0) {
            let (first, mut hooks) = (objects.len(), Vec::new());
            for (_, decoded) in source {
                let mut decoded = std::mem::take(decoded);
                for index in decoded.unnamed {
                    self.complete_name(&mut decoded.objects[index]);
                }
                objects.push(decoded.objects);
                hooks.append(&mut decoded.hooks);
                warnings.merge(&decoded.warnings);
            }
            if !hooks.is_empty() {
                let release = Release::of(objects[first..].iter().flatten(), hooks);
                objects.push(vec![Object::Release(Arc::new(release))]);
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
