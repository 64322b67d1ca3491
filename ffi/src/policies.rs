//! Scores of the caller's own.

use std::ffi::c_void;
use std::ptr;

use podfit::Policy;
use podfit::policy::{self, Nodes, Rule};

use crate::border::{self, Str};
use crate::handle::{Cluster, call, calling_back, status_of};
use crate::status::{Failure, Status};

/// What a callback is shown: a pod, and every node before the placement, with a row for each in name order. All of it
/// lasts until the callback returns.
#[repr(C)]
pub struct Decision {
    /// sizeof(podfit_decision), as the library has it.
    pub size: usize,
    /// The pod's namespace.
    pub pod_namespace: Str,
    /// The pod's name.
    pub pod_name: Str,
    /// How many entries each column has.
    pub rows: usize,
    /// The slot of each row's node.
    pub slots: *const u32,
    /// The profile's weighted total where the pod fits, if the callback was set with `reads_score`. Else 0.
    pub score: *const f64,
    /// For podfit_decision_resource.
    pub internal: *const c_void,
}

/// Fills `values`, which starts as a zero for each row. The highest of the nodes that the pod fits wins, and the others'
/// are not read. It returns 0, or else the call that asked fails with PODFIT_POLICY. It runs on that call's thread, and
/// of this library it may call only podfit_decision_resource.
pub type Callback =
    Option<unsafe extern "C" fn(context: *mut c_void, decision: *const Decision, values: *mut f64) -> i32>;

struct Foreign {
    callback: unsafe extern "C" fn(*mut c_void, *const Decision, *mut f64) -> i32,
    context: *mut c_void,
    reads_score: bool,
}

// SAFETY: the header says on which threads the callback gets its context, and nothing here reads through it.
unsafe impl Send for Foreign {}
// SAFETY: as above.
unsafe impl Sync for Foreign {}

type Shown<'a> = (&'a policy::Pod, &'a Nodes);

impl Rule for Foreign {
    fn score(&self, pod: &policy::Pod, nodes: &Nodes, values: &mut [f64]) -> Result<(), policy::Failure> {
        let (text, shown): (_, Shown) =
            (|text: &str| Str { data: text.as_ptr().cast(), len: text.len() }, (pod, nodes));
        let decision = Decision {
            size: size_of::<Decision>(),
            pod_namespace: text(pod.namespace()),
            pod_name: text(pod.name()),
            rows: nodes.len(),
            slots: nodes.slots().as_ptr(),
            score: nodes.score().as_ptr(),
            internal: ptr::from_ref(&shown).cast(),
        };
        // SAFETY: the caller vouches for the callback, and all that it is given outlives the call.
        match calling_back(|| unsafe { (self.callback)(self.context, &decision, values.as_mut_ptr()) }) {
            0 => Ok(()),
            code => Err(format!("the callback returned {code}").into()),
        }
    }

    fn reads_score(&self) -> bool {
        self.reads_score
    }
}

/// Chooses nodes by a name such as "best-fit", or an expression such as "score - free.cpu", in place of the profile's
/// scores. Empty text brings those back. Clones keep the policy, and a rollback leaves it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_set_policy(cluster: *mut Cluster, policy: Str) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let policy = Some(policy.read("policy")?).filter(|text| !text.is_empty()).map(str::parse::<Policy>);
            live.set_policy(policy.transpose().map_err(|error| Failure::new(Status::PODFIT_BAD_ARGUMENT, error))?);
            Ok(())
        })
    }
}

/// As podfit_set_policy, with a callback, or with NULL none. `context` is kept and handed to it, so it must last as long
/// as this cluster or a clone has the policy. Clones on other threads may call it at the same time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_set_callback(
    cluster: *mut Cluster,
    callback: Callback,
    context: *mut c_void,
    reads_score: bool,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            live.set_policy(callback.map(|callback| Policy::rule(Foreign { callback, context, reads_score })));
            Ok(())
        })
    }
}

/// For a callback: what the pod requests of a resource, and the columns of what the nodes offer and have free, in cores,
/// bytes or units. They are the library's own memory. Each output may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_decision_resource(
    decision: *const Decision,
    name: Str,
    request: *mut f64,
    allocatable: *mut *const f64,
    available: *mut *const f64,
) -> Status {
    // SAFETY: the caller keeps the header's conventions, and a decision's `internal` is a `Shown` while it lasts.
    status_of(|| unsafe {
        let (pod, nodes) = border::input(border::input(decision, "decision")?.internal.cast::<Shown>(), "internal")?;
        let name = name.read("name")?;
        border::optional_output(request, pod.request(name));
        border::optional_output(allocatable, nodes.allocatable(name).as_ptr());
        border::optional_output(available, nodes.free(name).as_ptr());
        Ok(())
    })
}
