//! YAML with Jinja expressions in it, compiled once and rendered for each resource.

use std::cell::Cell;
use std::sync::Arc;

use minijinja::Expression;
use minijinja::value::{Object, Value};

use super::values::{self, ENVIRONMENT, Map, is_absent, is_list};
use crate::error::{Error, Result};
use crate::input::{spelling, syntax};

/// The most values that one resource may expand to.
pub const MOST_VALUES: u32 = 1_000_000;

pub enum Template {
    Literal(Value),
    Expression {
        compiled: Expression<'static, 'static>,
        source: String,
    },
    /// Absent if any part is.
    Text(Vec<Template>),
    List(Vec<Template>),
    Map(Vec<(Template, Template)>),
    Merge(Box<Template>),
    Each {
        list: Box<Template>,
        body: Box<Template>,
    },
    Let {
        bindings: Bindings,
        body: Box<Template>,
    },
    If {
        condition: Box<Template>,
        body: Box<Template>,
    },
}

/// Names for values, each of which may use those before it.
#[derive(Default)]
pub struct Bindings(Vec<(String, Template)>);

impl Bindings {
    /// Adds its names to those that are `known`.
    pub fn compile(map: syntax::Value, known: &mut Vec<String>) -> Self {
        let binding = |(name, value): (&str, syntax::Value)| {
            let template = Template::compile(value, known);
            known.push(name.to_owned());
            (name.to_owned(), template)
        };
        Self(map.fields().map(binding).collect())
    }

    pub fn bind<'a>(&self, scope: &Scope<'a>) -> Result<Scope<'a>> {
        self.0.iter().try_fold(scope.clone(), |scope, (name, it)| Ok(scope.with(name, it.render(&scope)?)))
    }
}

impl Template {
    /// A fault is recorded in the value's document. An expression may use only the `known` names.
    pub fn compile(value: syntax::Value, known: &[String]) -> Self {
        match value.scalar() {
            Some(text) => Self::of_text(text, value, known),
            None if value.is_map() && value.fields().next().is_some() => Self::of_map(value, known),
            None if value.is_list() => Self::List(value.items().map(|item| Self::compile(item, known)).collect()),
            None => Self::Literal(values::of(value, true)),
        }
    }

    fn of_text(text: &str, at: syntax::Value, known: &[String]) -> Self {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once("{{") {
            let (source, after) = after.split_once("}}").unwrap_or_else(|| {
                at.fail("an expression lacks its closing }}");
                ("none", "")
            });
            parts.extend((!before.is_empty()).then(|| Self::Literal(before.into())));
            parts.push(Self::of_expression(source.trim(), at, known));
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Self::Literal(rest.into())));
        match parts.as_slice() {
            [] | [Self::Literal(_)] => Self::Literal(values::scalar(text, true)),
            [_] => parts.remove(0),
            _ => Self::Text(parts),
        }
    }

    fn of_expression(source: &str, at: syntax::Value, known: &[String]) -> Self {
        let compiled = match ENVIRONMENT.compile_expression_owned(source.to_owned()) {
            Ok(compiled) => compiled,
            Err(error) => {
                at.fail(explained(&error, source));
                return Self::Literal(Value::UNDEFINED);
            }
        };
        let is_known = |name: &String| known.contains(name) || ENVIRONMENT.globals().any(|(global, _)| global == name);
        if let Some(name) = compiled.undeclared_variables(false).into_iter().filter(|name| !is_known(name)).min() {
            let meant = spelling::likely(&name, known.iter().map(String::as_str));
            let advice = meant
                .map_or_else(|| format!("expected one of {}", known.join(", ")), |it| format!("did you mean {it}?"));
            at.fail(format_args!("unknown name {name}; {advice}"));
        }
        Self::Expression { compiled, source: source.to_owned() }
    }

    /// `$each` is outermost, then `$let`, then `$if`.
    fn of_map(map: syntax::Value, outer: &[String]) -> Self {
        const DIRECTIVES: [&str; 5] = ["$each", "$let", "$if", "$value", "$merge"];
        let [each, bindings, condition, value, merge] = DIRECTIVES.map(|key| map.get(key).present());
        let mut known = outer.to_vec();
        known.extend(each.iter().flat_map(|_| ["item", "index"]).map(String::from));
        let bindings = bindings.map(|it| Bindings::compile(it, &mut known));
        let boxed = |value, known: &[String]| Box::new(Self::compile(value, known));

        let own = Vec::from_iter(map.entries().filter(|(key, _)| !DIRECTIVES.contains(key)));
        if let Some((key, at)) = own.iter().find(|(key, _)| key.starts_with('$')) {
            at.fail(format_args!("unknown directive {key}; expected one of {}", DIRECTIVES.join(", ")));
        }
        let field = |(key, value)| (Self::of_text(key, value, &known), Self::compile(value, &known));
        let mut body = match (value, merge, own.is_empty()) {
            (None, None, _) => Self::Map(own.into_iter().map(field).collect()),
            (Some(value), None, true) => Self::compile(value, &known),
            (None, Some(layers), true) => Self::Merge(boxed(layers, &known)),
            _ => {
                map.fail("expected $value, $merge or plain fields, and only one of these");
                Self::Literal(Value::UNDEFINED)
            }
        };
        if let Some(condition) = condition {
            body = Self::If { condition: boxed(condition, &known), body: Box::new(body) };
        }
        if let Some(bindings) = bindings {
            body = Self::Let { bindings, body: Box::new(body) };
        }
        match each {
            Some(list) => Self::Each { list: boxed(list, outer), body: Box::new(body) },
            None => body,
        }
    }

    /// Undefined if it comes to nothing, as a list or a map does when all that is in it does.
    pub fn render(&self, scope: &Scope) -> Result<Value> {
        scope.count()?;
        let unless_empty = |value: Value| if value.len() == Some(0) { Value::UNDEFINED } else { value };
        Ok(match self {
            Self::Literal(value) => value.clone(),
            Self::Expression { compiled, source } => {
                compiled.eval(&scope.names).map_err(|error| Error::input(explained(&error, source)))?
            }
            Self::Text(parts) => {
                let parts = parts.iter().map(|part| Ok(values::text(&part.render(scope)?)));
                parts.collect::<Result<Option<String>>>()?.map_or(Value::UNDEFINED, Value::from)
            }
            Self::List(items) => unless_empty(spliced(items.iter().map(|item| item.render(scope)))?),
            Self::Map(fields) => {
                let mut map = Map::new();
                for (key, value) in fields {
                    let (key, value) = (values::text(&key.render(scope)?), value.render(scope)?);
                    map.extend(key.filter(|_| !is_absent(&value)).map(|key| (key, value)));
                }
                unless_empty(map.into())
            }
            Self::Merge(layers) => unless_empty(values::merged(values::items(&layers.render(scope)?))),
            Self::Each { list, body } => {
                let items = list.render(scope)?;
                if !is_list(&items) && items.is_true() {
                    return Err(Error::input(format!("expected a list{}", list.origin())));
                }
                let items = values::items(&items).into_iter().filter(|_| is_list(&items)).enumerate();
                let rendered = items.map(|(at, item)| body.render(&scope.with("item", item).with("index", at.into())));
                unless_empty(spliced(rendered)?)
            }
            Self::Let { bindings, body } => body.render(&bindings.bind(scope)?)?,
            Self::If { condition, body } if condition.render(scope)?.is_true() => body.render(scope)?,
            Self::If { .. } => Value::UNDEFINED,
        })
    }

    fn origin(&self) -> String {
        if let Self::Expression { source, .. } = self { format!(" in {source}") } else { String::new() }
    }
}

/// A list in a list gives its items.
fn spliced(items: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    Ok(items.collect::<Result<Vec<_>>>()?.iter().flat_map(values::items).collect())
}

fn explained(error: &minijinja::Error, source: &str) -> String {
    format!("{}, in {{{{ {source} }}}}", error.detail().map_or_else(|| error.kind().to_string(), String::from))
}

/// The names that expressions see, and how many values have been rendered for the resource.
#[derive(Clone)]
pub struct Scope<'a> {
    names: Value,
    rendered: &'a Cell<u32>,
}

impl<'a> Scope<'a> {
    pub fn new(names: Map, rendered: &'a Cell<u32>) -> Self {
        Self { names: names.into(), rendered }
    }

    pub fn with(&self, name: &str, value: Value) -> Self {
        let binding = Binding { name: name.to_owned(), value, outer: self.names.clone() };
        Self { names: Value::from_object(binding), rendered: self.rendered }
    }

    fn count(&self) -> Result<()> {
        match self.rendered.replace(self.rendered.get() + 1) {
            ..MOST_VALUES => Ok(()),
            _ => Err(Error::limit("past the limit of 1,000,000 values that one resource may expand to")),
        }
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
