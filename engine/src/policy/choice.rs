//! The three forms that a policy takes.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::expression::Expression;
use super::gpus::Mix;
use super::named::Named;
use super::parse::parse;
use super::rule::Rule;
use crate::error::{Error, Result};
use crate::input::likely;

/// What chooses among the nodes that pass the filters. Parse a name or an expression, or wrap a [`Rule`].
///
/// ```
/// let packing: podfit::Policy = "best-fit".parse()?;
/// let mixed: podfit::Policy = "score - 50 * free.cpu / allocatable.cpu".parse()?;
/// # Ok::<(), podfit::Error>(())
/// ```
#[derive(Clone)]
pub struct Policy {
    pub(crate) kind: Kind,
    /// The pods to expect, where a trace tells.
    pub(crate) mix: Option<Arc<Mix>>,
    /// For each node in name order, its rank in a tie.
    pub(crate) ranks: Option<Arc<[usize]>>,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Named(Named),
    Expression(Arc<Expression>),
    Rule(Arc<dyn Rule>),
}

impl Policy {
    /// The policy that asks `rule` at each decision.
    pub fn rule(rule: impl Rule + 'static) -> Self {
        Self::of(Kind::Rule(Arc::new(rule)))
    }

    /// The names that can be parsed.
    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        Named::ALL.iter().map(|(name, _)| *name)
    }

    pub(crate) fn is_for_gpus(&self) -> bool {
        matches!(self.kind, Kind::Named(Named::ByGpu(_)))
    }

    /// The keys of the node labels that its expression reads.
    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        let terms = if let Kind::Expression(expression) = &self.kind { &expression.labels[..] } else { &[] };
        terms.iter().map(|term| term.key())
    }

    fn of(kind: Kind) -> Self {
        Self { kind, mix: None, ranks: None }
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Some((_, named)) = Named::ALL.iter().find(|(name, _)| *name == text) {
            return Ok(Self::of(Kind::Named(*named)));
        }
        let is_word = text.chars().all(|letter| letter.is_alphabetic() || "-_".contains(letter));
        parse(text).map(|it| Self::of(Kind::Expression(Arc::new(it)))).map_err(|error| {
            let hint = likely(text, Self::names()).map(|name| format!("did you mean {name}?"));
            let hint = hint.unwrap_or_else(|| format!("there are {}", Vec::from_iter(Self::names()).join(", ")));
            if is_word { Error::usage(format!("no policy is called {text:.60?}; {hint}")) } else { error }
        })
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Named(named) => write!(f, "Policy({})", named.name()),
            Kind::Expression(expression) => write!(f, "Policy({})", expression.text),
            Kind::Rule(_) => f.write_str("Policy(a rule)"),
        }
    }
}
