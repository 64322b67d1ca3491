//! An expression, evaluated an operator at a time over a block of rows.

use std::ops::Range;

use super::nodes::{Column, Nodes};
use crate::kernels::Isa;
use crate::model::Text;

pub struct Expression {
    pub text: String,
    pub root: Term,
    /// What [`Term::Request`] and [`Term::Label`] stand for.
    pub requests: Vec<Text>,
    pub labels: Vec<LabelTerm>,
    pub reads_score: bool,
}

/// True is 1 and false is 0.
pub enum Term {
    Number(f64),
    Request(usize),
    Free(Text),
    Allocatable(Text),
    Label(usize),
    Score,
    /// A function of one argument ignores the second.
    Apply(Operator, Box<[Term; 2]>),
    Conditional(Box<[Term; 3]>),
}

/// A number that follows from one label of a node.
pub enum LabelTerm {
    Exists(String),
    In(String, Vec<String>),
    /// NaN if it is absent or no number.
    Number(String),
}

impl LabelTerm {
    pub fn key(&self) -> &str {
        let (Self::Exists(key) | Self::In(key, _) | Self::Number(key)) = self;
        key
    }

    pub fn column(&self, nodes: &Nodes) -> Column {
        let value = |row| match self {
            Self::Exists(key) => nodes.label(row, key).is_some().into(),
            Self::In(key, values) => nodes.label(row, key).is_some_and(|own| values.iter().any(|it| it == own)).into(),
            Self::Number(key) => nodes.label(row, key).and_then(|text| text.parse().ok()).unwrap_or(f64::NAN),
        };
        Column::of((0..nodes.len()).map(value))
    }
}

/// One side of an operator.
#[derive(Clone, Copy)]
enum Operand<'a> {
    Number(f64),
    Column(&'a [f64]),
}

/// Declares the operators by CEL's names for them, with how many arguments each takes.
macro_rules! operators {
    ($($operator:ident $name:literal $arguments:literal |$left:pat_param, $right:pat_param| $value:expr;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Operator {
            $($operator,)*
        }

        impl Operator {
            pub const ALL: &[(Self, &str, usize)] = &[$((Self::$operator, $name, $arguments),)*];

            /// Writes what the operator makes of both sides. Without a `left`, that side is what `values` holds.
            #[inline(always)]
            fn apply(self, values: &mut [f64], left: Option<Operand>, right: Operand) {
                match self {
                    $(Self::$operator => {
                        combine(values, left, right, #[inline(always)] |$left: f64, $right: f64| f64::from($value))
                    })*
                }
            }
        }
    };
}

#[inline(always)]
fn combine(values: &mut [f64], left: Option<Operand>, right: Operand, operator: impl Fn(f64, f64) -> f64) {
    use Operand::{Column, Number};
    match (left, right) {
        (None, Number(right)) => {
            for value in values {
                *value = operator(*value, right);
            }
        }
        (None, Column(right)) => {
            for (value, right) in values.iter_mut().zip(right) {
                *value = operator(*value, *right);
            }
        }
        (Some(Number(left)), Number(right)) => values.fill(operator(left, right)),
        (Some(Number(left)), Column(right)) => {
            for (value, right) in values.iter_mut().zip(right) {
                *value = operator(left, *right);
            }
        }
        (Some(Column(left)), Number(right)) => {
            for (value, left) in values.iter_mut().zip(left) {
                *value = operator(*left, right);
            }
        }
        (Some(Column(left)), Column(right)) => {
            for ((value, left), right) in values.iter_mut().zip(left).zip(right) {
                *value = operator(*left, *right);
            }
        }
    }
}

operators! {
    Add "_+_" 2 |a, b| a + b;
    Subtract "_-_" 2 |a, b| a - b;
    Multiply "_*_" 2 |a, b| a * b;
    Divide "_/_" 2 |a, b| a / b;
    Remainder "_%_" 2 |a, b| a % b;
    Negate "-_" 1 |a, _| -a;
    Less "_<_" 2 |a, b| a < b;
    AtMost "_<=_" 2 |a, b| a <= b;
    Greater "_>_" 2 |a, b| a > b;
    AtLeast "_>=_" 2 |a, b| a >= b;
    Equal "_==_" 2 |a, b| a == b;
    Unequal "_!=_" 2 |a, b| a != b;
    And "_&&_" 2 |a, b| (a != 0.0) & (b != 0.0);
    Or "_||_" 2 |a, b| (a != 0.0) | (b != 0.0);
    Not "!_" 1 |a, _| a == 0.0;
    Min "min" 2 |a, b| a.min(b);
    Max "max" 2 |a, b| a.max(b);
    Abs "abs" 1 |a, _| a.abs();
    Floor "floor" 1 |a, _| a.floor();
    Ceil "ceil" 1 |a, _| a.ceil();
    Int "int" 1 |a, _| a.trunc();
    Sqrt "sqrt" 1 |a, _| a.sqrt();
    Exp "exp" 1 |a, _| a.exp();
    Log "log" 1 |a, _| a.ln();
    Pow "pow" 2 |a, b| a.powf(b);
}

/// What an expression is evaluated over.
pub struct Inputs<'a> {
    pub isa: Isa,
    pub nodes: &'a Nodes,
    pub requests: &'a [f64],
    pub labels: &'a [Column],
}

/// So many rows of each operand stay in the first-level cache.
const BLOCK: usize = 1024;

/// Room for an operand.
#[repr(align(64))]
pub struct Block([f64; BLOCK]);

/// Blocks whose memory can be used again.
pub type Spare = Vec<Box<Block>>;

impl Inputs<'_> {
    /// Writes the values of some rows.
    pub fn fill(&self, term: &Term, rows: Range<usize>, out: &mut [f64], spare: &mut Spare) {
        for (block, start) in out.chunks_mut(BLOCK).zip(rows.step_by(BLOCK)) {
            self.evaluate(term, start, block, spare);
        }
    }

    fn evaluate(&self, term: &Term, start: usize, out: &mut [f64], spare: &mut Spare) {
        let len = out.len();
        let apart = |term, spare: &mut Spare| {
            let mut values = spare.pop().unwrap_or_else(|| Box::new(Block([0.0; BLOCK])));
            self.evaluate(term, start, &mut values.0[..len], spare);
            values
        };
        match (self.operand(term, start, len), term) {
            (Some(Operand::Number(number)), _) => out.fill(number),
            (Some(Operand::Column(column)), _) => out.copy_from_slice(column),
            (None, Term::Apply(operator, sides)) => {
                let left = self.operand(&sides[0], start, len);
                if left.is_none() {
                    self.evaluate(&sides[0], start, out, spare);
                }
                if let Some(right) = self.operand(&sides[1], start, len) {
                    return self.apply(*operator, out, left, right);
                }
                let right = apart(&sides[1], spare);
                self.apply(*operator, out, left, Operand::Column(&right.0));
                spare.push(right);
            }
            (None, Term::Conditional(parts)) => {
                self.evaluate(&parts[0], start, out, spare);
                let [yes, no] = [apart(&parts[1], spare), apart(&parts[2], spare)];
                for ((value, yes), no) in out.iter_mut().zip(&yes.0).zip(&no.0) {
                    *value = if *value != 0.0 { *yes } else { *no };
                }
                spare.extend([yes, no]);
            }
            (None, _) => unreachable!("every leaf is an operand"),
        }
    }

    #[inline(never)]
    fn apply(&self, operator: Operator, values: &mut [f64], left: Option<Operand>, right: Operand) {
        self.isa.vectorize(
            #[inline(always)]
            || operator.apply(values, left, right),
        );
    }

    /// The value of a leaf.
    fn operand(&self, term: &Term, start: usize, len: usize) -> Option<Operand<'_>> {
        let column: &[f64] = match term {
            Term::Number(number) => return Some(Operand::Number(*number)),
            Term::Request(at) => return Some(Operand::Number(self.requests[*at])),
            Term::Apply(..) | Term::Conditional(_) => return None,
            Term::Free(resource) => self.nodes.free(resource),
            Term::Allocatable(resource) => self.nodes.allocatable(resource),
            Term::Label(at) => &self.labels[*at],
            Term::Score => self.nodes.score(),
        };
        Some(Operand::Column(&column[start..start + len]))
    }
}
