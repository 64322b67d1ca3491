//! The pods of an apply, which are most of its objects.

use std::sync::{Arc, mpsc};
use std::vec::IntoIter;

use super::backlog::Backlog;
use super::{partial, read_ahead};
use crate::admission::{Admission, Writes};
use crate::cluster::{Draft, Vacancy};
use crate::error::Result;
use crate::model::{Object, Pod, PodTemplate};
use crate::runtime::Runtime;

/// What the pods of one apply have in common, and have shown.
#[derive(Default)]
pub struct Pods {
    pub admission: Admission,
    pub has_live: bool,
    /// Some belong to a ReplicaSet that the cluster lacked.
    pub lacks_sets: bool,
    /// Replicas come together, and have one owner.
    latest: Option<Arc<PodTemplate>>,
}

impl Pods {
    /// Takes pods from the start of `objects`, while no other has their name.
    #[inline]
    pub fn add_new(&mut self, draft: &mut Draft, backlog: &mut Backlog, objects: &mut IntoIter<Object>) -> Result<()> {
        let vacancies = draft.index_names(leading_pods(objects.as_slice()));
        self.add(draft, backlog, vacancies, objects)
    }

    /// The next of `parts`. If many pods are to come, it first takes all that are new while another thread indexes their
    /// names, and gives what is left of the part in which they end.
    pub fn next_part(
        &mut self,
        draft: &mut Draft,
        backlog: &mut Backlog,
        parts: &mut IntoIter<Vec<Object>>,
        runtime: &Runtime,
    ) -> Result<Option<IntoIter<Object>>> {
        const MANY_PARTS: usize = 4;
        let begins_with_pod = |part: &Vec<Object>| leading_pods(part).next().is_some();
        let are_many = parts.as_slice().get(..MANY_PARTS).is_some_and(|next| next.iter().all(begins_with_pod));
        if !are_many || runtime.thread_count() == 1 {
            return Ok(parts.next().inspect(|part| read_ahead::decoded(part, |_| true)).map(Vec::into_iter));
        }
        draft.lend_names(|draft, names| {
            let (sender, indexed) = mpsc::channel();
            let index = move || {
                for part in parts {
                    let vacancies = names.index(leading_pods(&part));
                    let is_last = vacancies.len() < part.len();
                    if sender.send((vacancies, part)).is_err() || is_last {
                        break;
                    }
                }
            };
            runtime.beside(true, index, || {
                indexed.into_iter().try_fold(None, |_, (vacancies, part)| {
                    read_ahead::decoded(&part, |_| true);
                    let mut objects = part.into_iter();
                    self.add(draft, backlog, vacancies, &mut objects).map(|()| Some(objects))
                })
            })
        })
    }

    #[inline]
    fn add(
        &mut self,
        draft: &mut Draft,
        backlog: &mut Backlog,
        vacancies: Vec<Vacancy>,
        pods: &mut IntoIter<Object>,
    ) -> Result<()> {
        for (vacancy, object) in vacancies.into_iter().zip(pods) {
            let Object::Pod(mut pod) = object else { unreachable!("it has just been read") };
            self.note(draft, backlog, &pod);
            if !pod.status.exists && pod.node.is_some() {
                self.admit_running(draft, &mut pod);
            }
            draft.add_pod(vacancy, pod)?;
        }
        Ok(())
    }

    pub fn apply(&mut self, draft: &mut Draft, backlog: &mut Backlog, writes: &mut Writes, mut pod: Pod) -> Result<()> {
        self.note(draft, backlog, &pod);
        if !pod.status.exists {
            if let Some(earlier) =
                draft.find_pod(pod.namespace(), &pod.name).map(|id| draft.pod(id)).filter(|it| it.status.exists)
            {
                // A table's row is no manifest, and says what the pod is to be.
                if pod.template.details.is_some() && earlier.template.details.is_some() {
                    return writes.pod(earlier, &pod).map_or(Ok(()), |updated| draft.put_pod(updated).map(drop));
                }
                (pod.node, pod.status) = (earlier.node.clone().or(pod.node), earlier.status.clone());
                Arc::make_mut(&mut pod.template).owner = pod.template.owner.clone().or(earlier.template.owner.clone());
            }
            if pod.node.is_some() || pod.status.exists {
                self.admit_running(draft, &mut pod);
            }
        }
        draft.put_pod(pod).map(drop)
    }

    #[inline]
    fn note(&mut self, draft: &Draft, backlog: &mut Backlog, pod: &Pod) {
        self.has_live |= pod.status.exists;
        if pod.owner().is_some() && self.latest.as_ref().is_none_or(|it| !Arc::ptr_eq(it, &pod.template)) {
            self.lacks_sets |= partial::note_owner(draft, backlog, pod);
            self.latest = Some(pod.template.clone());
        }
    }

    fn admit_running(&mut self, draft: &Draft, pod: &mut Pod) {
        (pod.template, pod.status.exists) = (self.admission.running(draft, &pod.template), true);
    }
}

fn leading_pods(objects: &[Object]) -> impl Iterator<Item = &Pod> {
    objects.iter().map_while(|it| if let Object::Pod(pod) = it { Some(pod) } else { None })
}
