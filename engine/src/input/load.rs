//! The pipeline: this thread reads and cuts one batch of chunks while the pool decodes the batch before.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use ahash::AHashMap;

use super::Source;
use super::decode::{Decoded, Decoder};
use super::intern::{Interner, Pool};
use super::split::{Chunk, Splitter};
use crate::error::{Error, Result, Warnings};
use crate::model::{Key, Object, limits};
use crate::runtime::Runtime;

const CHUNKS_PER_THREAD: usize = 8;

/// A chunk and the name of its file, or why there is none.
type Job = Result<(Arc<str>, Chunk)>;

pub fn load(
    sources: &[Source],
    namespace: &str,
    chunk_bytes: usize,
    runtime: &Runtime,
    warnings: &mut Warnings,
) -> Result<Vec<Object>> {
    let files = sources.iter().map(Source::files).collect::<Result<Vec<_>>>()?.concat();
    let total = files.iter().map(Source::size).sum::<Option<usize>>().unwrap_or(0);
    let mut chunks =
        Chunks { files: files.iter(), open: None, consumed: Rc::default(), chunk_bytes, empty: Vec::new() };
    let batch_bytes = runtime.thread_count() * CHUNKS_PER_THREAD * chunk_bytes;
    let pool = Arc::new(Pool::default());
    let decode = |interner: &mut Interner, job: &Job| {
        let (file, chunk) = job.as_ref().map_err(Error::clone)?;
        let decoded = Decoder::new(interner, file, namespace).chunk(chunk).map_err(|error| error.in_file(file))?;
        Ok((file.clone(), decoded))
    };
    let decode_all = |batch: &[Job]| runtime.map_with(batch, || Interner::new(pool.clone()), decode);

    let mut loaded = Loaded::default();
    let (mut batch, mut decoded) = (chunks.batch(batch_bytes), Vec::new());
    while !batch.is_empty() {
        runtime.progress("reading", chunks.consumed.get(), total)?;
        let earlier = std::mem::take(&mut decoded);
        let next = || loaded.extend(earlier).map(|()| chunks.batch(batch_bytes));
        batch = overlap(runtime, batch.len() > 1, || decoded = decode_all(&batch), next)?;
    }
    loaded.extend(decoded)?;
    warnings.merge(&loaded.warnings);
    chunks.empty.iter().for_each(|file| warnings.raise("empty-file", file, || format!("{file} is empty")));
    Ok(loaded.objects)
}

/// Runs `background` in the pool, if there is one and it is worth it, while this thread runs `foreground`.
fn overlap<R>(
    runtime: &Runtime,
    is_worth_it: bool,
    background: impl FnOnce() + Send,
    foreground: impl FnOnce() -> R,
) -> R {
    let Some(pool) = is_worth_it.then(|| runtime.pool()).flatten() else {
        background();
        return foreground();
    };
    pool.in_place_scope(|scope| {
        scope.spawn(|_| background());
        foreground()
    })
}

/// The chunks of all files in turn.
struct Chunks<'a> {
    files: std::slice::Iter<'a, Source>,
    open: Option<(Arc<str>, Splitter)>,
    consumed: Rc<Cell<usize>>,
    chunk_bytes: usize,
    /// The files that had no bytes.
    empty: Vec<Arc<str>>,
}

impl Chunks<'_> {
    fn batch(&mut self, most_bytes: usize) -> Vec<Job> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < most_bytes
            && let Some(job) = self.next().transpose()
        {
            match &job {
                Ok((_, chunk)) => bytes += chunk.bytes.capacity(),
                Err(_) => (self.files, self.open) = ([].iter(), None),
            }
            batch.push(job);
        }
        batch
    }

    fn next(&mut self) -> Result<Option<(Arc<str>, Chunk)>> {
        loop {
            if let Some((name, splitter)) = &mut self.open
                && let Some(chunk) = splitter.next().map_err(|error| error.in_file(&name))?
            {
                return Ok(Some((name.clone(), chunk)));
            }
            self.open = None;
            let Some(file) = self.files.next() else { return Ok(None) };
            let reader = file.open(&self.consumed).map_err(|cause| Error::io(file.name(), &cause))?;
            let (name, mut splitter) = (Arc::<str>::from(file.name()), Splitter::new(reader, self.chunk_bytes));
            match splitter.next().map_err(|error| error.in_file(&name))? {
                Some(chunk) => return Ok(Some((self.open.insert((name, splitter)).0.clone(), chunk))),
                None => self.empty.push(name),
            }
        }
    }
}

#[derive(Default)]
struct Loaded {
    objects: Vec<Object>,
    warnings: Warnings,
    nodes: usize,
    pods: usize,
    /// How often each `generateName` has been used.
    generated: AHashMap<Key, usize>,
}

impl Loaded {
    fn extend(&mut self, batch: Vec<Result<(Arc<str>, Decoded)>>) -> Result<()> {
        for result in batch {
            let (file, mut decoded) = result?;
            for index in decoded.unnamed {
                self.complete_name(&mut decoded.objects[index]);
            }
            self.count(&decoded.objects).map_err(|error| error.in_file(file))?;
            self.objects.append(&mut decoded.objects);
            self.warnings.merge(&decoded.warnings);
        }
        Ok(())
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

    fn count(&mut self, objects: &[Object]) -> Result<()> {
        self.nodes += objects.iter().filter(|object| matches!(object, Object::Node(_))).count();
        self.pods += objects.iter().filter(|object| matches!(object, Object::Pod(_))).count();
        limits::NODES.check(self.nodes).and(limits::PODS.check(self.pods))
    }
}
