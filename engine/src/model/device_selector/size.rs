//! A bound on the values that a selector can build. Counting iterations does not stop a text that doubles in each step.

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue};

use super::library::MOST_ITERATIONS;

const MOST_BYTES: f64 = 1e7;
/// Of one value, over all the iterations that make it again.
const MOST_BYTES_IN_ALL: f64 = 1e9;
/// The API server allows a device's attribute this many.
const ATTRIBUTE_BYTES: f64 = 64.0;

/// Each is an upper bound, in which a number counts as one byte.
#[derive(Clone, Copy, Default)]
struct Size {
    bytes: f64,
    items: f64,
    largest_item: f64,
}

impl Size {
    /// For a value of unknown shape.
    fn of(bytes: f64) -> Self {
        Self { bytes, items: bytes, largest_item: bytes }
    }

    fn as_item(self) -> Self {
        Self { bytes: self.bytes + 1.0, items: 1.0, largest_item: self.bytes }
    }

    fn and(self, other: Self, times: f64) -> Self {
        Self {
            bytes: self.bytes + other.bytes * times,
            items: self.items + other.items * times,
            largest_item: self.largest_item.max(other.largest_item),
        }
    }
}

pub fn check(tree: &IdedExpr) -> Result<(), String> {
    Estimator { variables: Vec::new(), repeats: 1.0 }.size(tree).map(drop)
}

struct Estimator<'a> {
    /// The innermost last.
    variables: Vec<(&'a str, Size)>,
    repeats: f64,
}

impl<'a> Estimator<'a> {
    fn size(&mut self, tree: &'a IdedExpr) -> Result<Size, String> {
        let size = match &tree.expr {
            Expr::Literal(LiteralValue::String(text)) => Size::of(text.inner().len() as f64),
            Expr::Literal(LiteralValue::Bytes(bytes)) => Size::of(bytes.inner().len() as f64),
            Expr::Ident(name) => {
                self.variables.iter().rfind(|(held, _)| held == name).map_or(Size::of(ATTRIBUTE_BYTES), |it| it.1)
            }
            Expr::Select(select) => Size::of(self.size(&select.operand)?.largest_item),
            Expr::List(list) => self.collection(&list.elements)?,
            Expr::Map(map) => self.collection(map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            }))?,
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Size::of(1.0),
        };
        if size.bytes > MOST_BYTES || size.bytes * self.repeats.min(MOST_ITERATIONS as f64) > MOST_BYTES_IN_ALL {
            return Err("too complex, exceeds cost limit: it may build 10 MB at once, or 1 GB in a loop".into());
        }
        Ok(size)
    }

    fn collection(&mut self, items: impl IntoIterator<Item = &'a IdedExpr>) -> Result<Size, String> {
        items.into_iter().try_fold(Size::default(), |all, item| Ok(all.and(self.size(item)?.as_item(), 1.0)))
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Size, String> {
        let arguments = call.target.as_deref().into_iter().chain(&call.args);
        let sizes = arguments.map(|it| self.size(it)).collect::<Result<Vec<_>, _>>()?;
        let sum = sizes.iter().fold(Size::default(), |all, it| all.and(*it, 1.0));
        Ok(match (call.func_name.as_str(), &sizes[..]) {
            ("_==_" | "_!=_" | "_<_" | "_<=_" | "_>_" | "_>=_" | "_&&_" | "_||_" | "!_" | "@in" | "size", _) => {
                Size::of(1.0)
            }
            ("_+_" | "_?_:_", _) => sum,
            ("_[_]", [target, _]) => Size::of(target.largest_item),
            ("cel.@mapInsert" | "@mapInsert", [map, entry @ ..]) => {
                entry.iter().fold(*map, |map, it| map.and(*it, 1.0).and(it.as_item(), 1.0))
            }
            ("replace", [text, _, new, ..]) => {
                let is_never_empty =
                    matches!(&call.args[0].expr, Expr::Literal(LiteralValue::String(old)) if !old.inner().is_empty());
                Size::of((text.bytes + 1.0) * (new.bytes + if is_never_empty { 0.0 } else { 1.0 }).max(1.0))
            }
            ("join", [list, separator]) => Size::of(list.bytes + list.items * separator.bytes),
            // Each may spell one byte with two or more.
            ("quote" | "format", _) => Size::of(sum.bytes * 4.0),
            _ => Size::of(sum.bytes),
        })
    }

    /// Every macro only adds to its accumulator, so a step is measured with an empty one.
    fn comprehension(&mut self, it: &'a ComprehensionExpr) -> Result<Size, String> {
        let (range, start) = (self.size(&it.iter_range)?, self.size(&it.accu_init)?);
        let (outer, repeats) = (self.variables.len(), self.repeats);
        self.variables.push((&it.accu_var, Size::default()));
        let items = [&it.iter_var].into_iter().chain(&it.iter_var2);
        self.variables.extend(items.map(|name| (name.as_str(), Size::of(range.largest_item))));
        self.repeats *= range.items.max(1.0);
        let step = self.size(&it.loop_step)?;
        self.repeats = repeats;
        self.variables.truncate(outer);
        self.variables.push((&it.accu_var, start.and(step, range.items)));
        let result = self.size(&it.result);
        self.variables.truncate(outer);
        result
    }
}
