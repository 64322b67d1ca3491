//! Kubernetes' own types and functions, and a selector's evaluation with cel-go's words for its errors.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::types::{LIST_TYPE, STRING_TYPE};
use cel::common::value::{CowVal, Val};
use cel::objects::{Key, Opaque};
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value, extensions};
use regex_lite::Regex;

use super::functions::{QUANTITY, SEMVER};
use crate::model::{Attribute, Device, Notation, Quantity, Text};

/// The one function through which the crate calls this file, with a name and a list. No selector can spell it.
pub const ENTRY: &str = "@kubernetes";
/// Looks up a domain, which has no ids if it is unknown.
pub const DOMAIN: &str = "@domain";

/// Stands in for the API server's limit on an expression's cost.
pub const MOST_ITERATIONS: u64 = 1_000_000;

pub static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    (env.add_overload(ENTRY, ENTRY, vec![STRING_TYPE, LIST_TYPE], enter))
        .and_then(|()| env.add_extension(extensions::bindings))
        .and_then(|()| env.add_extension(extensions::two_var_comprehensions))
        .and_then(|()| env.add_extension(extensions::strings))
        .and_then(|()| env.add_extension(extensions::sets))
        .and_then(|()| env.add_extension(extensions::network))
        .expect("no two of them declare one overload");
    Arc::new(env)
});

pub fn evaluate(tree: &IdedExpr, driver: &str, device: &Device) -> Result<bool, String> {
    let attribute = |value: &Attribute| match value {
        Attribute::Int(number) => Ok(Value::Int(*number)),
        Attribute::Bool(flag) => Ok(Value::Bool(*flag)),
        Attribute::String(text) => Ok(text.as_str().into()),
        Attribute::Version(text) => version(text, false),
    };
    let fields = HashMap::from([
        ("driver", Value::from(driver)),
        ("allowMultipleAllocations", Value::Bool(false)),
        ("attributes", by_domain(driver, &device.attributes, attribute)?),
        ("capacity", by_domain(driver, &device.capacity, |it| Ok(amount(*it, it.is_whole())))?),
    ]);
    let mut context = Context::with_env(ENVIRONMENT.clone());
    context.add_variable_from_value("device", fields);
    match context.resolve(tree).map_err(reworded)? {
        Value::Bool(answer) => Ok(answer),
        other => {
            let name = type_name(&other);
            let why = match other {
                Value::String(_) => "unsupported native conversion from string to 'bool'".to_owned(),
                _ => format!("unsupported type conversion from '{name}' to bool"),
            };
            Err(format!("CEL result of type {name} could not be converted to bool: {why}"))
        }
    }
}

fn by_domain<T>(
    driver: &str,
    entries: &[(Text, T)],
    convert: impl Fn(&T) -> Result<Value, String>,
) -> Result<Value, String> {
    let mut domains = HashMap::<&str, HashMap<&str, Value>>::new();
    for (key, value) in entries {
        let (domain, id) = key.split_once('/').unwrap_or((driver, key));
        domains.entry(domain).or_default().insert(id, convert(value)?);
    }
    Ok(domains.into())
}

fn reworded(error: ExecutionError) -> String {
    const STANDARD: [&str; 10] =
        ["size", "contains", "startsWith", "endsWith", "int", "uint", "double", "bool", "bytes", "string"];
    match error {
        ExecutionError::NoSuchKey(key) => format!("no such key: {key}"),
        ExecutionError::NoSuchOverload(it)
            if it.function().starts_with(char::is_alphabetic) && !STANDARD.contains(&it.function()) =>
        {
            format!("no such overload: {}({})", it.function(), it.argument_types().join(", "))
        }
        ExecutionError::FunctionError { function, message }
            if STANDARD.contains(&function.as_str()) && message.contains("string") =>
        {
            format!("type conversion error from 'string' to '{function}'")
        }
        ExecutionError::FunctionError { message, .. } => message,
        ExecutionError::DivisionByZero(_) => "division by zero".into(),
        ExecutionError::RemainderByZero(_) => "modulus by zero".into(),
        ExecutionError::Overflow(..) => "integer overflow".into(),
        ExecutionError::IndexOutOfBounds(Value::Int(index)) => format!("index out of bounds: {index}"),
        ExecutionError::IterationBudgetExceeded { .. } => "operation cancelled: actual cost limit exceeded".into(),
        _ => "no such overload".into(),
    }
}

fn enter<'b, 'v>(given: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let (name, arguments) = (Value::try_from(given[0].as_ref())?, Value::try_from(given[1].as_ref())?);
    let (Value::String(name), Value::List(arguments)) = (name, arguments) else {
        return Err(ExecutionError::MissingArgumentOrTarget);
    };
    let result = call(&name, &arguments).unwrap_or_else(|| {
        let types = Vec::from_iter(arguments.iter().map(type_name)).join(", ");
        let is_standard = name.as_str() == "matches" || !name.starts_with(char::is_alphabetic);
        Err(if is_standard { "no such overload".into() } else { format!("no such overload: {name}({types})") })
    });
    let boxed: Box<dyn Val> = result.map_err(|why| ExecutionError::function_error(ENTRY, why))?.try_into()?;
    Ok(CowVal::Owned(boxed))
}

/// `None` if the function does not take such arguments.
fn call(name: &str, arguments: &[Value]) -> Option<Result<Value, String>> {
    use Value::{Bool, Int, List, Map, String as Str};
    Some(Ok(match (name, arguments) {
        (DOMAIN, [Map(domains), Str(domain)]) => {
            let ids = domains.map.get(&Key::String(domain.clone()));
            ids.cloned().unwrap_or_else(|| HashMap::<Key, Value>::new().into())
        }
        ("_==_", [left, right]) => {
            let is_strict = [QUANTITY, SEMVER].contains(&type_name(left));
            Bool((!is_strict || type_name(left) == type_name(right)).then(|| left == right)?)
        }
        ("matches", [Str(text), Str(pattern)]) => return Some(regex(pattern).map(|it| Bool(it.is_match(text)))),
        ("find", [Str(text), Str(pattern)]) => {
            return Some(regex(pattern).map(|it| it.find(text).map_or("", |found| found.as_str()).into()));
        }
        ("findAll", [Str(text), Str(pattern), rest @ ..]) => {
            let most = if let [Int(most @ 0..)] = rest { *most as usize } else { usize::MAX };
            let all = |it: Regex| Vec::from_iter(it.find_iter(text).take(most).map(|found| found.as_str())).into();
            return Some(regex(pattern).map(all));
        }
        ("quantity", [Str(text)]) => return Some(quantity(text)),
        ("isQuantity", [Str(text)]) => Bool(quantity(text).is_ok()),
        ("semver", [Str(text), rest @ ..]) => return Some(version(text, rest == [Bool(true)])),
        ("isSemver", [Str(text), rest @ ..]) => Bool(version(text, rest == [Bool(true)]).is_ok()),
        ("compareTo", [left, right]) => Int(order(left, right)? as i64),
        ("isGreaterThan", [left, right]) => Bool(order(left, right)?.is_gt()),
        ("isLessThan", [left, right]) => Bool(order(left, right)?.is_lt()),
        ("major", [it]) => Int(inner::<Version>(it)?.0.major as i64),
        ("minor", [it]) => Int(inner::<Version>(it)?.0.minor as i64),
        ("patch", [it]) => Int(inner::<Version>(it)?.0.patch as i64),
        (_, [List(items), rest @ ..]) => return of_list(name, items, rest),
        (_, [first, rest @ ..]) => return of_amount(name, inner(first)?, rest),
        _ => return None,
    }))
}

fn of_list(name: &str, items: &[Value], rest: &[Value]) -> Option<Result<Value, String>> {
    let extreme = |wanted| {
        let best = items.iter().reduce(|best, it| if it.partial_cmp(best) == Some(wanted) { it } else { best });
        best.cloned().ok_or_else(|| format!("{name} called on empty list"))
    };
    let position = |at: Option<usize>| Ok(Value::Int(at.map_or(-1, |at| at as i64)));
    Some(match (name, rest) {
        ("isSorted", []) => Ok(Value::Bool(items.is_sorted())),
        ("min", []) => extreme(Ordering::Less),
        ("max", []) => extreme(Ordering::Greater),
        ("sum", []) => match items.split_first() {
            Some((first, rest)) => rest.iter().try_fold(first.clone(), |sum, it| sum + it.clone()).map_err(reworded),
            None => Ok(Value::Int(0)),
        },
        ("indexOf", [wanted]) => position(items.iter().position(|it| it == wanted)),
        ("lastIndexOf", [wanted]) => position(items.iter().rposition(|it| it == wanted)),
        _ => return None,
    })
}

fn of_amount(name: &str, &Amount { quantity, is_integer }: &Amount, rest: &[Value]) -> Option<Result<Value, String>> {
    Some(Ok(match (name, rest) {
        ("sign", []) => Value::Int(quantity.cmp(&Quantity::ZERO) as i64),
        ("isInteger", []) => Value::Bool(is_integer),
        ("asInteger", []) if is_integer => Value::Int(quantity.units()),
        ("asInteger", []) => return Some(Err("cannot convert value to integer".into())),
        ("asApproximateFloat", []) => Value::Float(quantity.milli() as f64 / 1000.0),
        ("add" | "sub", [other]) => {
            let other = match other {
                Value::Int(it) => Amount { quantity: Quantity::from_units(*it, Notation::Decimal), is_integer: true },
                other => *inner::<Amount>(other)?,
            };
            let result = if name == "add" { quantity + other.quantity } else { quantity - other.quantity };
            amount(result, is_integer && other.is_integer)
        }
        _ => return None,
    }))
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match inner::<Amount>(left) {
        Some(left) => Some(left.quantity.cmp(&inner::<Amount>(right)?.quantity)),
        None => Some(inner::<Version>(left)?.0.cmp(&inner::<Version>(right)?.0)),
    }
}

fn inner<T: Opaque>(value: &Value) -> Option<&T> {
    if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None }
}

fn type_name(value: &Value) -> &str {
    match value {
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::UInt(_) => "uint",
        Value::Float(_) => "double",
        Value::String(_) => "string",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        Value::Opaque(opaque) => opaque.runtime_type_name(),
        _ => "null_type",
    }
}

pub fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|why| format!("error parsing regexp: {why}"))
}

#[derive(Clone, Copy, Debug)]
struct Amount {
    quantity: Quantity,
    /// Kubernetes goes by how it holds the number, so `1000m` is none.
    is_integer: bool,
}

impl PartialEq for Amount {
    fn eq(&self, other: &Self) -> bool {
        self.quantity == other.quantity
    }
}

impl Eq for Amount {}

impl Opaque for Amount {
    fn runtime_type_name(&self) -> &str {
        QUANTITY
    }
}

fn amount(quantity: Quantity, is_integer: bool) -> Value {
    Value::Opaque(Arc::new(Amount { quantity, is_integer }))
}

fn quantity(text: &str) -> Result<Value, String> {
    const FORM: &str = "^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$";
    match text.parse::<Quantity>().ok().filter(|_| text.trim() == text) {
        Some(it) => {
            let is_scaled_down =
                text.ends_with(['m', 'u', 'n']) || text.contains('.') && !text.ends_with(['k', 'M', 'G']);
            Ok(amount(it, it.is_whole() && !is_scaled_down))
        }
        None if regex(FORM)?.is_match(text) => Err("unable to parse quantity's suffix".into()),
        None => Err(format!("quantities must match the regular expression '{FORM}'")),
    }
}

/// Without its build metadata, which no comparison reads.
#[derive(Debug, PartialEq, Eq)]
struct Version(semver::Version);

impl Opaque for Version {
    fn runtime_type_name(&self) -> &str {
        SEMVER
    }
}

/// If it `is_lenient`, it takes a leading `v`, missing parts and leading zeros.
fn version(text: &str, is_lenient: bool) -> Result<Value, String> {
    let mut parts = Vec::from_iter(text.splitn(3, '.'));
    if is_lenient {
        parts[0] = parts[0].strip_prefix('v').unwrap_or(parts[0]);
        parts.resize(3, "0");
        for part in &mut parts {
            while part.starts_with('0') && part[1..].starts_with(|next: char| next.is_ascii_digit()) {
                *part = &part[1..];
            }
        }
    }
    if parts.len() < 3 {
        return Err(if text.is_empty() { "Version string empty" } else { "No Major.Minor.Patch elements found" }.into());
    }
    let parsed = semver::Version::parse(&parts.join(".")).map_err(|why| why.to_string())?;
    Ok(Value::Opaque(Arc::new(Version(semver::Version { build: semver::BuildMetadata::EMPTY, ..parsed }))))
}
