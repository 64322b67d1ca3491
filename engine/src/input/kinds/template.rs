//! YAML with Jinja expressions in it, compiled once and rendered for each resource.

use minijinja::value::Value;

use super::expression::{Expression, Scope};
use super::values::{self, Map, is_absent, is_list};
use crate::error::{Error, Result};
use crate::input::syntax;

/// A name is looked up by recursion through those that follow it.
const MOST_NAMES: usize = 256;

pub enum Template {
    Literal(Value),
    Expression(Expression),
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
            declare(name, value, known);
            (name.to_owned(), template)
        };
        Self(map.fields().map(binding).collect())
    }

    pub fn bind<'a>(&self, scope: &Scope<'a>) -> Result<Scope<'a>> {
        self.0.iter().try_fold(scope.clone(), |scope, (name, it)| Ok(scope.with(name, it.render(&scope)?)))
    }
}

pub fn declare(name: &str, at: syntax::Value, known: &mut Vec<String>) {
    if known.len() < MOST_NAMES {
        known.push(name.to_owned());
    } else {
        at.refuse(|| Error::limit(format!("past the limit of {MOST_NAMES} names")));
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
        if text.contains("{%") && text.contains("%}") {
            at.fail("there are no {% statements %}; use $if, $each, or an expression such as {{ a if b else c }}");
        }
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
        Expression::compile(source, known).map(Self::Expression).unwrap_or_else(|why| {
            at.fail(why);
            Self::Literal(Value::UNDEFINED)
        })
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
            let literal = condition.scalar().filter(|text| !text.contains("{{")).map(|_| condition.flag());
            let condition = literal.map_or_else(|| boxed(condition, &known), |it| Box::new(Self::Literal(it.into())));
            body = Self::If { condition, body: Box::new(body) };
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
        scope.spend(1)?;
        let unless_empty = |value: Value| if value.len() == Some(0) { Value::UNDEFINED } else { value };
        Ok(match self {
            Self::Literal(value) => scope.spend_on(value, 0).map(|()| value.clone())?,
            Self::Expression(expression) => expression.evaluate(scope)?,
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

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Literal(value) if values::items(value).is_empty())
    }

    fn origin(&self) -> String {
        if let Self::Expression(it) = self { format!(" in {}", it.source) } else { String::new() }
    }
}

/// A list in a list gives its items.
fn spliced(items: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    Ok(items.collect::<Result<Vec<_>>>()?.iter().flat_map(values::items).collect())
}
