//! One Jinja expression, the names that it sees, and the limits on what a resource's expressions may do.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::{Object, Value};

use super::values::{self, ENVIRONMENT, Map};
use crate::error::{Error, Result};
use crate::input::spelling;
use crate::model::limits::{DESCRIPTION_STEPS, NESTING};

/// The library compiles a chain of operators by recursion.
const MOST_BYTES: usize = 1_000;
const BYTES_PER_STEP: usize = 16;

pub struct Expression {
    /// It gives the value, and the steps that it took.
    metered: minijinja::Expression<'static, 'static>,
    pub source: String,
}

impl Expression {
    /// It may use only the `known` names.
    pub fn compile(source: &str, known: &[String]) -> Result<Self, String> {
        if source.len() > MOST_BYTES {
            return Err("past the limit of 1,000 bytes for an expression; name its parts with let".into());
        }
        let plain = ENVIRONMENT.compile_expression(source).map_err(|error| explained(&error, source))?;
        let is_known = |name: &String| known.contains(name) || ENVIRONMENT.globals().any(|(global, _)| global == name);
        if let Some(name) = plain.undeclared_variables(false).into_iter().filter(|name| !is_known(name)).min() {
            let meant = spelling::likely(&name, known.iter().map(String::as_str));
            let advice = meant
                .map_or_else(|| format!("expected one of {}", known.join(", ")), |it| format!("did you mean {it}?"));
            return Err(format!("unknown name {name}; {advice}"));
        }
        let metered = ENVIRONMENT.compile_expression_owned(format!("({source}) | with_steps"));
        Ok(Self { metered: metered.map_err(|error| explained(&error, source))?, source: source.to_owned() })
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<Value> {
        let both = self.metered.eval(&scope.names).map_err(|error| match error.kind() {
            minijinja::ErrorKind::OutOfFuel => {
                Error::limit(format!("past the limit of 1,000,000 steps, in {{{{ {} }}}}", self.source))
            }
            _ => Error::input(explained(&error, &self.source)),
        })?;
        let [value, steps] = [0, 1].map(|at| both.get_item_by_index(at).unwrap_or_default());
        scope.spend(steps.as_usize().unwrap_or(0))?;
        scope.spend_on(&value, 0)?;
        if let Some(slips) = scope.work.slips.as_ref().filter(|_| value.is_undefined()) {
            slips.borrow_mut().extend(self.likely_field(&scope.names).map(|meant| (self.source.clone(), meant)));
        }
        Ok(value)
    }

    /// For a path that leads nowhere, such as `spec.shard`, a field that is spelt almost as the missing one.
    fn likely_field(&self, names: &Value) -> Option<String> {
        let mut map = names.clone();
        for name in self.source.split('.') {
            let inner = values::get(&map, name);
            if inner.is_undefined() {
                return spelling::likely(name, values::fields(&map).keys().map(String::as_str)).map(String::from);
            }
            map = inner;
        }
        None
    }
}

fn explained(error: &minijinja::Error, source: &str) -> String {
    format!("{}, in {{{{ {source} }}}}", error.detail().map_or_else(|| error.kind().to_string(), String::from))
}

/// What has been done for one resource.
pub struct Work {
    steps: Cell<usize>,
    /// Paths that found nothing, each with the field that may be meant.
    slips: Option<RefCell<BTreeMap<String, String>>>,
}

impl Work {
    pub fn new(looks_for_slips: bool) -> Self {
        Self { steps: Cell::new(0), slips: looks_for_slips.then(RefCell::default) }
    }

    pub fn slips(&self) -> BTreeMap<String, String> {
        self.slips.as_ref().map(RefCell::take).unwrap_or_default()
    }
}

/// The names that expressions see.
#[derive(Clone)]
pub struct Scope<'a> {
    names: Value,
    work: &'a Work,
}

impl<'a> Scope<'a> {
    pub fn new(names: Map, work: &'a Work) -> Self {
        Self { names: names.into(), work }
    }

    pub fn with(&self, name: &str, value: Value) -> Self {
        let binding = Binding { name: name.to_owned(), value, outer: self.names.clone() };
        Self { names: Value::from_object(binding), work: self.work }
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        self.work.steps.update(|before| before.saturating_add(steps));
        DESCRIPTION_STEPS.check(self.work.steps.get())
    }

    /// Values share their parts, so one that was cheap to make may be vast once it is written out.
    pub fn spend_on(&self, value: &Value, depth: usize) -> Result<()> {
        if depth > NESTING {
            return Err(Error::limit("past the limit of 128 levels of nesting"));
        }
        self.spend(1 + value.as_str().map_or(0, str::len) / BYTES_PER_STEP)?;
        let is_map = values::is_map(value);
        for part in (is_map || values::is_list(value)).then(|| value.try_iter().ok()).flatten().into_iter().flatten() {
            self.spend_on(&part, depth + 1)?;
            if is_map {
                self.spend_on(&value.get_item(&part).unwrap_or_default(), depth + 1)?;
            }
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Binding {
    name: String,
    value: Value,
    outer: Value,
}

impl Object for Binding {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if key.as_str() == Some(&self.name) {
            Some(self.value.clone())
        } else {
            self.outer.get_item(key).ok().filter(|it| !it.is_undefined())
        }
    }
}
