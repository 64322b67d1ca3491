//! The CEL expressions that pick devices.
//!
//! The crate `cel` parses and evaluates. It has no type checker and none of Kubernetes' libraries, so `check` refuses
//! what the API server would, and sends each call that the crate lacks to `library`.

mod check;
mod functions;
mod library;
mod size;

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock, Weak};

use ahash::{AHashMap, RandomState};
use check::Checked;

use super::{Device, Text};

/// Selectors with one text are one value, which is compiled once and remembers its answers.
#[derive(Clone)]
pub struct DeviceSelector(Arc<Program>);

struct Program {
    expression: Text,
    checked: Checked,
    hasher: RandomState,
    /// By a digest of all that the expression reads of a device.
    answers: RwLock<AHashMap<u64, Result<bool, Text>>>,
}

impl DeviceSelector {
    const MOST_BYTES: usize = 10 << 10;
    const MOST_ANSWERS: usize = 1 << 20;

    /// The error is why the API server would refuse it.
    pub fn compile(expression: &str) -> Result<Self, String> {
        static LIVE: LazyLock<Mutex<HashMap<Text, Weak<Program>>>> = LazyLock::new(Mutex::default);
        if expression.len() > Self::MOST_BYTES {
            return Err(format!("Too long: may not be more than {} bytes", Self::MOST_BYTES));
        }
        let mut live = LIVE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = live.get(expression).and_then(Weak::upgrade) {
            return Ok(Self(program));
        }
        let checked = check::compile(expression).map_err(|why| format!("compilation failed: {why}"))?;
        let (expression, hasher, answers) = (Text::from(expression), RandomState::new(), RwLock::default());
        let program = Arc::new(Program { expression: expression.clone(), checked, hasher, answers });
        if live.len() == live.capacity() {
            live.retain(|_, program| program.strong_count() > 0);
        }
        live.insert(expression, Arc::downgrade(&program));
        Ok(Self(program))
    }

    pub fn expression(&self) -> &Text {
        &self.0.expression
    }

    /// A function that it calls, which Kubernetes has and podfit does not.
    pub fn lacking(&self) -> Option<&str> {
        self.0.checked.lacking.as_deref()
    }

    /// The error is in kube-scheduler's words.
    pub fn matches(&self, driver: &Text, device: &Device) -> Result<bool, Text> {
        let (Program { checked, answers, .. }, digest) = (&*self.0, self.digest(driver, device));
        if let Some(answer) = answers.read().unwrap_or_else(PoisonError::into_inner).get(&digest) {
            return answer.clone();
        }
        let answer = match self.lacking() {
            Some(function) => Err(arcstr::format!("podfit does not evaluate {function}()")),
            None => library::evaluate(&checked.tree, driver, device).map_err(Text::from),
        };
        let mut answers = answers.write().unwrap_or_else(PoisonError::into_inner);
        if answers.len() == Self::MOST_ANSWERS {
            answers.clear();
        }
        answers.insert(digest, answer.clone());
        answer
    }

    /// Devices of one model differ in their serial numbers, which few expressions read.
    fn digest(&self, driver: &Text, device: &Device) -> u64 {
        let (ids, mut hasher) = (self.0.checked.ids.as_deref(), self.0.hasher.build_hasher());
        let is_read = |key: &Text| ids.is_none_or(|ids| ids.iter().any(|id| key.ends_with(id.as_str())));
        driver.hash(&mut hasher);
        device.attributes.iter().filter(|(key, _)| is_read(key)).for_each(|entry| entry.hash(&mut hasher));
        device.capacity.iter().filter(|(key, _)| is_read(key)).for_each(|entry| entry.hash(&mut hasher));
        hasher.finish()
    }
}

impl PartialEq for DeviceSelector {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for DeviceSelector {}

impl Hash for DeviceSelector {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

impl fmt::Debug for DeviceSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.expression().fmt(f)
    }
}
