//! From CEL's syntax tree to an expression over columns, or to an error that points at the place.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue, SourceInfo, operators};
use cel::parser::Parser;

use super::expression::{Expression, LabelTerm, Operator, Term};
use crate::error::{Error, Result};
use crate::input::likely;
use crate::model::{Text, is_scalar, names};

const MOST_BYTES: usize = 4096;
const MOST_DEPTH: u16 = 48;
const VARIABLES: [&str; 5] = ["request", "free", "allocatable", "labels", "score"];
const RESOURCES: [&str; 5] = ["cpu", "memory", "pods", "gpu", "ephemeral-storage"];

pub fn parse(text: &str) -> Result<Expression> {
    if text.len() > MOST_BYTES {
        return Err(Error::usage(format!("the policy is past the limit of {MOST_BYTES} bytes")));
    }
    let text = text.replace(|letter: char| letter.is_whitespace(), " ");
    let (tree, source) =
        Parser::new().max_recursion_depth(MOST_DEPTH).parse_with_source_info(&text).map_err(|all| {
            if all.errors.iter().any(|it| it.msg.contains("Recursion limit")) {
                return Error::usage(format!("nesting in the policy is past the limit of {MOST_DEPTH} levels"));
            }
            let (column, why) = all.errors.first().map_or((0, ""), |first| (first.pos.1 - 1, first.msg.as_str()));
            // The rest lists every token of the grammar.
            let why = why.trim_start_matches("Syntax error: ").split(" expecting {").next().unwrap_or_default();
            pointing(&text, column.max(0) as usize, &why.replace("mismatched input '<EOF>'", "it ends too soon"))
        })?;
    let mut reader = Reader { source, requests: Vec::new(), labels: Vec::new(), reads_score: false };
    let root = reader.term(&tree)?;
    let Reader { requests, labels, reads_score, .. } = reader;
    Ok(Expression { text, root, requests, labels, reads_score })
}

fn pointing(text: &str, column: usize, why: &str) -> Error {
    Error::usage(format!("in the policy, at column {}: {why}\n{text}\n{:column$}^", column + 1, ""))
}

struct Reader {
    source: SourceInfo,
    requests: Vec<Text>,
    labels: Vec<LabelTerm>,
    reads_score: bool,
}

impl Reader {
    fn error(&self, at: &IdedExpr, why: &str) -> Error {
        let (text, offset) = (&self.source.source, self.source.offset_for(at.id).map_or(0, |(start, _)| start));
        pointing(text, text.char_indices().take_while(|(at, _)| *at < offset as usize).count(), why)
    }

    fn unknown<'a>(&self, at: &IdedExpr, what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        let known = Vec::from_iter(known);
        let hint = likely(name, known.iter().copied()).map(|meant| format!("did you mean {meant}?"));
        let hint = hint.unwrap_or_else(|| format!("there are {}", known.join(", ")));
        self.error(at, &format!("no {what} is called {name:?}; {hint}"))
    }

    fn term(&mut self, tree: &IdedExpr) -> Result<Term> {
        if let Some((map, key)) = member(tree) {
            return self.entry(tree, map, key);
        }
        Ok(match &tree.expr {
            Expr::Literal(LiteralValue::Int(number)) => Term::Number(**number as f64),
            Expr::Literal(LiteralValue::UInt(number)) => Term::Number(**number as f64),
            Expr::Literal(LiteralValue::Double(number)) => Term::Number(**number),
            Expr::Literal(LiteralValue::Boolean(truth)) => Term::Number((**truth).into()),
            Expr::Ident(name) if name == "score" => {
                self.reads_score = true;
                Term::Score
            }
            Expr::Ident(name) if VARIABLES.contains(&name.as_str()) => {
                let key = if name == "labels" { "pool == \"spot\"" } else { "cpu" };
                return Err(self.error(tree, &format!("say which, as in {name}.{key}")));
            }
            Expr::Ident(name) => return Err(self.unknown(tree, "variable", name, VARIABLES)),
            Expr::Select(field) if field.test && name_of(&field.operand) == Some("labels") => {
                self.label(LabelTerm::Exists(field.field.clone()))
            }
            Expr::Select(field) => {
                self.term(&field.operand)?;
                return Err(self.error(tree, "a number has no fields"));
            }
            Expr::Call(call) => self.call(tree, call)?,
            _ => return Err(self.error(tree, "expected a number")),
        })
    }

    fn entry(&mut self, tree: &IdedExpr, map: &IdedExpr, key: &str) -> Result<Term> {
        let resource = match key {
            "gpu" => Ok(names::NVIDIA_GPU),
            _ if RESOURCES.contains(&key) || is_scalar(key) => Ok(Text::from(key)),
            _ => Err(self.unknown(tree, "resource", key, RESOURCES.into_iter().chain(["[\"vendor.com/name\"]"]))),
        };
        match name_of(map).unwrap_or_default() {
            "free" => resource.map(Term::Free),
            "allocatable" => resource.map(Term::Allocatable),
            "request" => resource.map(|name| {
                self.requests.push(name);
                Term::Request(self.requests.len() - 1)
            }),
            "labels" => Err(self.error(tree, "a label is text: compare it with ==, or read it with double()")),
            "score" => Err(self.error(tree, "a number has no fields")),
            other => Err(self.unknown(map, "variable", other, VARIABLES)),
        }
    }

    fn label(&mut self, label: LabelTerm) -> Term {
        self.labels.push(label);
        Term::Label(self.labels.len() - 1)
    }

    fn call(&mut self, tree: &IdedExpr, call: &CallExpr) -> Result<Term> {
        let (name, arguments) = (call.func_name.as_str(), call.args.as_slice());
        if call.target.is_some() {
            return Err(self.error(tree, "there are no methods; call a function, as in max(a, b)"));
        }
        let negated = |term| apply(Operator::Not, term, Term::Number(0.0));
        match (name, arguments, label_term(name, arguments)) {
            (operators::NOT_EQUALS, _, Some(label)) => return Ok(negated(self.label(label))),
            ("int", _, Some(label)) => return Ok(apply(Operator::Int, self.label(label), Term::Number(0.0))),
            (_, _, Some(label)) => return Ok(self.label(label)),
            ("double", [only], _) => return self.term(only),
            (operators::CONDITIONAL, [test, yes, no], _) => {
                return Ok(Term::Conditional(Box::new([self.term(test)?, self.term(yes)?, self.term(no)?])));
            }
            (operators::IN | operators::INDEX, ..) => {
                return Err(self.error(tree, "expected labels[\"key\"] in [\"a\", \"b\"], or a name in quotes"));
            }
            _ => {}
        }
        let Some((operator, _, count)) = Operator::ALL.iter().find(|(_, known, _)| *known == name) else {
            let functions = Operator::ALL.iter().map(|(_, name, _)| *name).filter(|name| !name.contains('_'));
            return Err(self.unknown(tree, "function", name, functions.chain(["double", "has"])));
        };
        let takes_more = matches!(operator, Operator::Min | Operator::Max) && arguments.len() <= MOST_DEPTH.into();
        if arguments.len() < *count || arguments.len() > *count && !takes_more {
            return Err(self.error(tree, &format!("{name} takes {count}, and is given {}", arguments.len())));
        }
        let mut terms = arguments.iter().map(|argument| self.term(argument)).collect::<Result<Vec<_>>>()?;
        terms.extend((*count == 1).then_some(Term::Number(0.0)));
        Ok(terms.into_iter().reduce(|left, right| apply(*operator, left, right)).expect("there are two or more"))
    }
}

fn apply(operator: Operator, left: Term, right: Term) -> Term {
    // A leaf on the right is read where it lies, and anything else needs a block of its own.
    let is_swapped = matches!(operator, Operator::Add | Operator::Multiply)
        && matches!((&left, &right), (Term::Number(_) | Term::Request(_), _) | (_, Term::Apply(..)));
    Term::Apply(operator, Box::new(if is_swapped { [right, left] } else { [left, right] }))
}

/// What a call says of a label, if it reads one.
fn label_term(function: &str, arguments: &[IdedExpr]) -> Option<LabelTerm> {
    let key_of = |tree| member(tree).filter(|(map, _)| name_of(map) == Some("labels")).map(|(_, key)| key.to_owned());
    match (function, arguments) {
        ("double" | "int", [label]) => key_of(label).map(LabelTerm::Number),
        (operators::EQUALS | operators::NOT_EQUALS, [one, other]) => {
            let (key, value) = key_of(one).zip(text_of(other)).or_else(|| key_of(other).zip(text_of(one)))?;
            Some(LabelTerm::In(key, vec![value.to_owned()]))
        }
        (operators::IN, [label, IdedExpr { expr: Expr::List(list), .. }]) => {
            let values = list.elements.iter().map(|value| text_of(value).map(str::to_owned));
            Some(LabelTerm::In(key_of(label)?, values.collect::<Option<_>>()?))
        }
        (operators::IN, [key, map]) if name_of(map) == Some("labels") => Some(LabelTerm::Exists(text_of(key)?.into())),
        _ => None,
    }
}

/// The parts of `map.key` or of `map["key"]`, where the map is a variable.
fn member(tree: &IdedExpr) -> Option<(&IdedExpr, &str)> {
    let (map, key) = match &tree.expr {
        Expr::Select(field) if !field.test => (&*field.operand, field.field.as_str()),
        Expr::Call(call) if call.func_name == operators::INDEX => (call.args.first()?, text_of(call.args.get(1)?)?),
        _ => return None,
    };
    name_of(map).map(|_| (map, key))
}

fn name_of(tree: &IdedExpr) -> Option<&str> {
    if let Expr::Ident(name) = &tree.expr { Some(name) } else { None }
}

fn text_of(tree: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &tree.expr { Some(text.inner()) } else { None }
}
